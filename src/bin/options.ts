// What a bin tells `ownProcess`.

import type { BootOptions } from '../boot.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { DECLARATIONS } from '../load-env.ts'
import { checkOptions, KINDS, type OptionKind } from '../report/options.ts'

/** An option of `util.parseArgs`, with its help and its variable. */
export interface FlagOption {
  type: 'string' | 'boolean'
  short?: string
  multiple?: boolean
  /** For `launcher.flags` only. It never sets the variable. */
  default?: string | boolean | string[] | boolean[]
  /** The flag sets this variable, as `--env` does. Its declaration checks the value. */
  env?: string
  description?: string
}

export interface CommandOption {
  summary?: string
  /** Such as `<file> [more...]`. With `[config]`, the argument names the config. */
  args?: string
  /** Besides the bin's. */
  flags?: Record<string, FlagOption>
  /** Over the bin's. */
  patches?: BootOptions['patches']
}

export type ToolName =
  | 'check'
  | 'status'
  | 'explain'
  | 'graph'
  | 'config'
  | 'schema'
  | 'supervise'
  | 'enter'
  | 'serve'

export interface ProcessOptions extends Pick<BootOptions, 'builtins' | 'patches' | 'resolveFrom'> {
  /** The config to boot when the command line names none. Defaults to `./cordis.yml`. */
  defaultConfig?: string | URL
  /** The bin talks on stdin and stdout. It stops when stdin ends, and stdout is guarded. */
  agent?: boolean
  /** One sentence for `--help`. */
  summary?: string
  /** For `--version`. Defaults to that of cordis-boot. */
  version?: string
  /** They follow the bin, whichever config it boots. */
  declarations?: EnvDeclarations
  flags?: Record<string, FlagOption>
  commands?: Record<string, CommandOption>
  /** Adds our commands to the bin. `true` adds all but `enter` and `serve`. */
  tools?: boolean | readonly ToolName[]
  /** In place of the process's own arguments, for a bin that has parsed some itself. */
  argv?: readonly string[]
  /** With `false`, no `.env` file of the working directory is read. */
  projectEnv?: boolean
  /** As for `loadEnv`: a fault in a `.env` file then matters only for the variables in use. */
  usedVariables?: readonly string[]
}

/** @internal */
export function takesConfig(command: CommandOption | undefined): boolean {
  return command?.args === '[config]'
}

const OPTIONS = {
  version: KINDS.text,
  summary: KINDS.text,
  defaultConfig: KINDS.path,
  declarations: DECLARATIONS,
  builtins: KINDS.object,
  patches: KINDS.list,
  resolveFrom: KINDS.paths,
  flags: KINDS.object,
  commands: KINDS.object,
  argv: KINDS.texts,
  projectEnv: KINDS.boolean,
  usedVariables: KINDS.texts,
  agent: KINDS.boolean,
}

const COMMAND_OPTIONS = {
  summary: KINDS.text,
  args: KINDS.text,
  flags: KINDS.object,
  patches: KINDS.list,
}

/** @internal Throws a `TypeError` for options that cannot be followed. */
export function checkProcessOptions(options: ProcessOptions, toolNames: readonly string[]): void {
  const isTool = (name: string): boolean => toolNames.includes(name)
  const tools: OptionKind = [
    `true, false or a list of some of ${toolNames.join(', ')}`,
    (value) => typeof value === 'boolean' || (Array.isArray(value) && value.every(isTool)),
  ]
  checkOptions('ownProcess()', options, { ...OPTIONS, tools })
  const commands = options.commands ?? {}
  for (const [name, command] of Object.entries(commands))
    checkOptions(`the command "${name}"`, command, COMMAND_OPTIONS)
  for (const { flags = {} } of [options, ...Object.values(commands)])
    for (const [name, flag] of Object.entries(flags)) checkFlag(`the flag --${name}`, flag)
}

function checkFlag(owner: string, flag: FlagOption): void {
  const { type, multiple } = { ...flag }
  if (type !== 'string' && type !== 'boolean')
    throw new TypeError(`the type of ${owner} must be "string" or "boolean"`)
  const isOfType = (value: unknown): boolean => typeof value === type
  const matching = (pattern: RegExp) => (value: unknown) =>
    typeof value === 'string' && pattern.test(value)
  checkOptions(owner, flag, {
    type: KINDS.text,
    short: ['one character', matching(/^[^-]$/)],
    multiple: KINDS.boolean,
    default: multiple
      ? [`a list of ${type}s`, (value) => Array.isArray(value) && value.every(isOfType)]
      : [`a ${type}`, isOfType],
    env: ["a variable's name", matching(/^[A-Za-z_][\w.-]*$/)],
    description: KINDS.text,
  })
}
