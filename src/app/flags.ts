// The flags that are in force for one command line.

import {
  type CommandOption,
  type FlagOption,
  type FlagValues,
  type ProcessOptions,
  takesConfig,
} from './options.ts'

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
  /** Its definition, if the bin has added it. */
  own?: FlagOption
}

export const CONFIG_FLAG = { value: 'FILE', summary: 'use this config instead of the default one' }

/** The flags that each command of this bin takes. */
function sharedFlags(options: ProcessOptions): Record<string, Flag> {
  const { commands = {}, projectEnv, defaultConfig } = options
  const modeDoes = projectEnv === false ? 'apply' : 'read .env.NAME, .env.NAME.local and'
  return {
    ...(!Object.values(commands).every(takesConfig) && { config: CONFIG_FLAG }),
    mode: { value: 'NAME', summary: `also ${modeDoes} the patch file of that mode` },
    env: {
      value: 'NAME=VALUE',
      summary: 'set a variable, overriding every file and the shell (repeatable)',
    },
    patch: { value: 'FILE', summary: 'apply a patch file to the config (repeatable)' },
    timeout: { value: 'MS', summary: 'how long the plugins may take to start (default 30000)' },
    'stop-timeout': {
      value: 'MS',
      summary: 'how long the plugins may take to stop (default 5000)',
      variable: 'CORDIS_STOP_TIMEOUT_MS',
    },
    strict: { summary: 'treat every warning at the start as an error', variable: 'CORDIS_STRICT' },
    help: { summary: 'show this help', short: 'h' },
    version: { summary: 'show the version', short: 'v' },
    // Only a built-in config has a user's patch file.
    ...(defaultConfig !== undefined && {
      safe: { summary: 'leave out your own patch file, and the plugins that it adds' },
    }),
  }
}

/** One of the bin's flags hides one of ours, by its name or its letter. */
export function flagsOf(
  options: ProcessOptions,
  commands: readonly CommandOption[],
  tools: readonly { flags: Record<string, Flag> }[],
): Map<string, Flag> {
  const own = [options, ...commands].flatMap(({ flags = {} }) => Object.entries(flags))
  const flags = new Map(own.map(([name, option]) => [name, ownFlag(name, option)]))
  const ofTools = tools.flatMap((tool) => Object.entries(tool.flags))
  // A tool's flags win over the bin's, since the tool cannot work without them.
  for (const [name, flag] of ofTools) flags.set(name, flag)
  for (const [name, flag] of Object.entries(sharedFlags(options))) {
    const isLetterTaken = own.some(([, { short }]) => short === flag.short)
    if (!flags.has(name)) flags.set(name, isLetterTaken ? { ...flag, short: undefined } : flag)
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

/** The bin's flags, and those of one command. */
export function ownFlagsOf(options: ProcessOptions, command?: string): Record<string, FlagOption> {
  return { ...options.flags, ...options.commands?.[command!]?.flags }
}

/** The command-line words that give these values. */
export function spellFlags(values: FlagValues): string[] {
  return Object.entries(values).flatMap(([flag, given = []]) =>
    [given]
      .flat()
      .map((value) =>
        typeof value === 'string' ? `--${flag}=${value}` : `--${value ? '' : 'no-'}${flag}`,
      ),
  )
}
