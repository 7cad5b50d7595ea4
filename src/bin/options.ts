// What a bin tells `ownProcess`.

import type { BootOptions } from '../boot.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import type { Problem } from '../report/problem.ts'
import { misspeltOptions } from '../report/suggest.ts'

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
}

export function takesConfig(command: CommandOption | undefined): boolean {
  return command?.args === '[config]'
}

const OPTIONS =
  `defaultConfig agent summary version declarations flags commands tools argv projectEnv
  builtins patches resolveFrom`.split(/\s+/)
const COMMAND_OPTIONS = ['summary', 'args', 'flags', 'patches']
const FLAG_OPTIONS = ['type', 'short', 'multiple', 'default', 'env', 'description']

/** Gives warnings for typos, and throws for a flag that cannot be parsed. */
export function checkOptions(options: ProcessOptions): Problem[] {
  const commands = Object.entries(options.commands ?? {})
  const flags = [options, ...Object.values(options.commands ?? {})].flatMap((owner) =>
    Object.entries(owner.flags ?? {}),
  )
  const [untyped] = flags.find(([, { type }]) => type !== 'string' && type !== 'boolean') ?? []
  if (untyped)
    throw new TypeError(`the type of the flag --${untyped} must be "string" or "boolean"`)
  return [
    ...misspeltOptions('ownProcess()', Object.keys(options), OPTIONS),
    ...commands.flatMap(([name, command]) =>
      misspeltOptions(`the command "${name}"`, Object.keys(command), COMMAND_OPTIONS),
    ),
    ...flags.flatMap(([name, flag]) =>
      misspeltOptions(`the flag --${name}`, Object.keys(flag), FLAG_OPTIONS, ['alias']),
    ),
  ]
}
