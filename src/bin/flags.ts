// The flags that are in force for one command line.

import type { Field } from '../env/declarations/field.ts'
import { secretsInValue } from '../report/secret-forms.ts'
import { isSecretName } from '../report/secret-names.ts'
import type { FlagValues } from './app.ts'
import { type CommandOption, type FlagOption, type ProcessOptions, takesConfig } from './options.ts'

export interface Flag {
  /**
   * Its value's placeholder in the help, or the values it allows. `MS` must be milliseconds. A
   * switch has none.
   */
  value?: string | readonly string[]
  summary: string
  short?: string
  /** It sets this variable, and so reaches a worker and a supervised app too. */
  variable?: string
  /** It is the bin's, and not ours. */
  own?: FlagOption
}

/** Every bin and every command takes these. */
const SHARED_FLAGS: Record<string, Flag> = {
  mode: {
    value: 'NAME',
    summary: 'also read .env.NAME, .env.NAME.local and the patch file of that mode',
  },
  env: {
    value: 'NAME=VALUE',
    summary: 'set a variable above every file and the shell (repeatable)',
  },
  patch: { value: 'FILE', summary: 'lay a patch file over the config (repeatable)' },
  timeout: { value: 'MS', summary: 'how long the plugin tree may take to start (default 30000)' },
  'stop-timeout': {
    value: 'MS',
    summary: 'how long the plugins may take to stop (default 5000)',
    variable: 'CORDIS_STOP_TIMEOUT_MS',
  },
  strict: { summary: 'treat every warning at the start as an error', variable: 'CORDIS_STRICT' },
  help: { summary: 'show this help', short: 'h' },
  version: { summary: 'show the version', short: 'v' },
}

export const CONFIG_FLAG = { value: 'FILE', summary: 'the config, in place of the usual one' }

/** One of the bin's flags hides one of ours, by its name or its letter. */
export function flagsOf(
  options: ProcessOptions,
  commands: readonly CommandOption[],
  tools: readonly { flags: Record<string, Flag> }[],
): Map<string, Flag> {
  const own = [options, ...commands].flatMap(({ flags = {} }) => Object.entries(flags))
  const flags = new Map(own.map(([name, option]) => [name, ownFlag(name, option)]))
  const hasCommands = !Object.values(options.commands ?? {}).every(takesConfig)
  const ofTools = tools.flatMap((tool) => Object.entries(tool.flags))
  // A tool means nothing without its own flags.
  for (const [name, flag] of ofTools) flags.set(name, flag)
  for (const [name, flag] of Object.entries<Flag>({
    ...(hasCommands && { config: CONFIG_FLAG }),
    ...SHARED_FLAGS,
  })) {
    const isTaken = own.some(([, { short }]) => short === flag.short)
    if (!flags.has(name)) flags.set(name, isTaken ? { ...flag, short: undefined } : flag)
  }
  return flags
}

function ownFlag(name: string, own: FlagOption): Flag {
  const { type, short, env, description } = own
  const notes = [
    env && `sets ${env}`,
    own.default !== undefined && `default ${String(own.default)}`,
  ]
  const noted = notes.filter(Boolean).join(', ')
  return {
    own,
    short,
    variable: env,
    value: type === 'string' ? name.toUpperCase() : undefined,
    summary: [description, noted && `(${noted})`].filter(Boolean).join(' '),
  }
}

/** The declaration of the flag's variable decides, or else the `names` of the flag and the variable. */
export function secretsInFlag(
  given: FlagValues[string],
  names: readonly string[],
  field?: Field,
): string[] {
  return [given].flat().flatMap((value) => {
    if (typeof value !== 'string') return []
    const isSecret = field?.secret || names.some((name) => isSecretName(name, value))
    return isSecret ? [value] : secretsInValue(value)
  })
}
