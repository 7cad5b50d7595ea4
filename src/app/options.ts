// What a bin says of its app, and the types that follow from that.

import type { Context } from 'cordis'
import type { BootOptions } from '../boot/options.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'

/** An option of `util.parseArgs`, with its help and its variable. */
export interface FlagOption {
  type: 'string' | 'boolean'
  short?: string
  multiple?: boolean
  /** For the flag's value only. It never sets the variable. */
  default?: string | boolean | readonly string[] | readonly boolean[]
  /** The flag sets this variable, as `--env` does. Its declaration checks the value. */
  env?: string
  description?: string
}

export type FlagValues = Readonly<
  Record<string, string | boolean | (string | boolean)[] | undefined>
>

/** What a command's `run` is given. */
export interface CommandCall<
  Values = Record<string, unknown>,
  Flags = FlagValues,
  Args = readonly string[],
> {
  /** The root context, with the whole tree up. */
  ctx: Context
  args: Args
  /** A switch that was not given is false. */
  flags: Flags
  /** The declared variables, typed. */
  env: Readonly<Values>
  /** Aborts when the app begins to stop, as on Ctrl-C. */
  signal: AbortSignal
}

export interface CommandOption {
  summary?: string
  /** They override the user's patch file, and `--patch` overrides them. */
  patches?: BootOptions['patches']
  /** Such as `<file> [more...]`. With `[config]`, the argument names the config. */
  args?: string
  /** Besides the bin's. */
  flags?: Record<string, FlagOption>
  /** Required variables that this command can do without. */
  optional?: readonly string[]
  /** Called once the tree is up. The app stops when it ends, and a number is the exit status. */
  run?(call: CommandCall): unknown
}

export const TOOL_NAMES = [
  'init',
  'supervise',
  'check',
  'status',
  'explain',
  'graph',
  'config',
  'plugin',
  'enter',
  'serve',
  'schema',
] as const

export type ToolName = (typeof TOOL_NAMES)[number]

interface AppBase extends Pick<BootOptions, 'builtins' | 'patches' | 'prepare' | 'resolveFrom'> {
  /** The config to boot when the command line names none. Defaults to `./cordis.yml`. */
  defaultConfig?: string | URL
  /** The bin talks on stdin and stdout. It stops when stdin ends, and stdout is guarded. */
  agent?: boolean
  /** One sentence for `--help`. */
  summary?: string
  /** For `--version`. Defaults to that of cordis-boot. */
  version?: string
  /** Adds our commands to the bin. `true` adds all but `enter`, `serve` and `init`. */
  tools?: boolean | readonly ToolName[]
  /** In place of the process's own arguments, for a bin that has parsed some itself. */
  argv?: readonly string[]
  /** With `false`, no `.env` file of the working directory is read. */
  projectEnv?: boolean
  /** As for `loadEnv`: a fault in a `.env` file then matters only for the variables in use. */
  usedVariables?: readonly string[]
}

/** An app's definition, without the types of its variables, flags and arguments. */
export interface ProcessOptions extends AppBase {
  /** They follow the bin, whichever config it boots. */
  declarations?: EnvDeclarations
  flags?: Record<string, FlagOption>
  /** A name may have several words, such as `orders import`. */
  commands?: Record<string, CommandOption>
}

/**
 * An app's definition as the compiler reads it. `Flags` are the bin's. The last three map each
 * command's name to its `flags`, its `args` and its `optional`. The compiler can infer only one
 * type for each key of a mapped type, so `commands` is made of three.
 */
export interface AppDefinition<Values, Flags, CommandFlags, CommandArgs, Optional> extends AppBase {
  declarations?: EnvDeclarations<Values>
  flags?: Flags & Checked<Flags>
  commands?: {
    [Name in keyof CommandFlags]: Pick<CommandOption, 'summary' | 'patches'> & {
      flags?: CommandFlags[Name] & Checked<CommandFlags[Name]>
      run?(
        call: CommandCall<
          WithOptional<Values, At<Optional, Name>>,
          ValuesOfFlags<Flags & CommandFlags[Name]>,
          ArgumentsOf<At<CommandArgs, Name>>
        >,
      ): unknown
    }
  } & { [Name in keyof CommandArgs]: { args?: CommandArgs[Name] & string } } & {
    [Name in keyof Optional]: { optional?: readonly (Optional[Name] & keyof NoInfer<Values>)[] }
  }
}

type At<Map, Name> = Name extends keyof Map ? Map[Name] : unknown

/** An inferred object takes any key, so those that a flag cannot have are refused here. */
type Checked<Flags> = {
  [Name in keyof Flags]: FlagOption & {
    [Key in Exclude<keyof Flags[Name], keyof FlagOption>]: never
  }
}

type WithOptional<Values, Names> = {
  [Name in keyof Values]: unknown extends Names
    ? Values[Name]
    : Values[Name] | (Name extends Names ? undefined : never)
}

type OneValue<Flag> = Flag extends { type: 'boolean' } ? boolean : string

type ValuesOfFlags<Flags> = {
  readonly [Name in keyof Flags]: Flags[Name] extends { multiple: true }
    ? OneValue<Flags[Name]>[]
    : Flags[Name] extends { type: 'boolean' } | { default: string }
      ? OneValue<Flags[Name]>
      : string | undefined
}

/** `<file> [more...]` gives `[string, ...string[]]`. */
type ArgumentsOf<Usage> = Usage extends '[config]'
  ? readonly string[]
  : Usage extends `${string}${'<' | '['}${string}`
    ? Readonly<Words<Usage>>
    : readonly string[]

type Words<Usage> = Usage extends `<${infer Name}>${infer Rest}`
  ? [string, ...(IsRepeated<Name, Rest> extends true ? string[] : Words<Rest>)]
  : Usage extends `[${infer Name}]${infer Rest}`
    ? IsRepeated<Name, Rest> extends true
      ? string[]
      : Partial<[string, ...Words<Rest>]>
    : Usage extends `${infer _First}${infer Rest}`
      ? Words<Rest>
      : []

type Dots = '...' | '…'
type IsRepeated<Name, Rest> = Name extends `${string}${Dots}`
  ? true
  : Rest extends `${Dots}${string}`
    ? true
    : false

/** The declared variables of an app. One that any command can do without may be undefined. */
export type ValuesOf<App> =
  App extends AppDefinition<infer Values, infer _F, infer _C, infer _A, infer Optional>
    ? WithOptional<
        Values,
        {
          [Name in keyof Optional]: unknown extends Optional[Name] ? never : Optional[Name]
        }[keyof Optional]
      >
    : Record<string, unknown>

/** A command line, before its types are known. */
export interface Call {
  /** The command that the bin was run with, if it has commands. */
  readonly command?: string
  /** Its arguments, and what follows `--`. */
  readonly args: readonly string[]
  /** The bin's own flags. */
  readonly flags: FlagValues
}

/** The command lines of an app. Comparing `command` narrows the other two. */
export type CallOf<App> =
  App extends AppDefinition<infer _V, infer Flags, infer Commands, infer Args, infer _O>
    ? [keyof Commands] extends [never]
      ? Omit<Call, 'flags'> & { readonly flags: ValuesOfFlags<Flags> }
      : {
          [Name in keyof Commands]: {
            readonly command: Name
            readonly args: ArgumentsOf<At<Args, Name>>
            readonly flags: ValuesOfFlags<Flags & Commands[Name]> & {
              readonly [
                Other in Exclude<FlagNames<Commands>, keyof (Flags & Commands[Name])>
              ]?: undefined
            }
          }
        }[keyof Commands]
    : Call

type FlagNames<Commands> = { [Name in keyof Commands]: keyof Commands[Name] }[keyof Commands]

/** @internal */
export function takesConfig(command: CommandOption | undefined): boolean {
  return command?.args === '[config]'
}
