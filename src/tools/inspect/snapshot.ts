import type { EntryState, Timing } from '../../diagnose/records/record.ts'
import type { Readiness } from '../../diagnose/verdicts.ts'
import type { DescribedDeclarations, VariableDescription } from '../../env/declarations/describe.ts'
import type { EnvSummary } from '../../env/declarations/field.ts'
import type { EnvOrigin } from '../../env/layers/layers.ts'
import type { Position, Problem } from '../../report/problem.ts'

export const SNAPSHOT_VERSION = 1

/** Everything that is known about one app. It is plain JSON, and holds no secret. */
export interface Snapshot {
  version: typeof SNAPSHOT_VERSION
  project: Tier<Project>
  git: Tier<Git>
  runtime: Tier<Requirement[]>
  /** The entries as the files spell them, with no `!!js` run. */
  config: Tier<{ files: string[]; entries: Entry[] }>
  /** The entries once their modules are imported and their `!!js` is run. */
  plugins: Tier<{ entries: Entry[] }>
  declarations: Tier<Declarations>
  environment: Tier<EnvironmentFacts>
  lastBoot: Tier<LastBoot>
  app: Tier<RunningApp>
  /** Errors first. */
  problems: Omit<Problem, 'cause'>[]
}

export type Source = Position | { command: string } | { constant: string }

/** `source` stands for every field of `value` that names none of its own. */
export type Tier<T> =
  | { status: 'resolved' | 'cached'; source: Source; value: T }
  | { status: 'unavailable'; reason: string; value?: undefined }

/** Some tiers, with the problems that reading them brought to light. */
export type Reading<Name extends keyof Snapshot> = Pick<Snapshot, Name | 'problems'>

export interface Fact {
  value: string
  source: Source
}

export interface Project {
  root: string
  /** The config's absolute path. */
  config: string
  name?: Fact
  version?: Fact
  scripts: (Fact & { name: string })[]
}

export interface Git {
  /** Absent on a detached head. */
  branch?: string
  /** Absent before the first commit. */
  commit?: string
  dirty: boolean
}

export interface Requirement {
  name: string
  installed?: Fact
  /** The range that the project's package.json asks for. */
  wanted?: Fact
  /** Absent where either is, or where `wanted` is no version range. */
  satisfied?: boolean
}

export interface Entry extends Timing {
  specifier: string
  /** The index of the group or include that holds it. */
  parent?: number
  source?: Position
  state: EntryState
  /** The file that it was imported from. */
  module?: string
  /** Of the package that holds the module. */
  version?: Fact
  injects?: string[]
  /** Before a start, only what the plugin declares, and absent if it declares nothing. */
  provides?: string[]
  problem?: Pick<Problem, 'code' | 'severity'>
}

type DeclaredFacts = 'name' | 'type' | 'required' | 'secret' | 'hasDefault'

export interface Declarations extends Omit<DescribedDeclarations, 'variables'> {
  variables: (Pick<VariableDescription, DeclaredFacts> & { source?: Source })[]
}

export interface EnvironmentFacts {
  mode?: string
  /** Every `.env` file that was read, or would be if it existed. */
  files: string[]
  /** Whether the values were checked against their types, which takes the declarations' code. */
  validated: boolean
  variables: Variable[]
  /** Absent while the declarations are unavailable. */
  summary?: EnvSummary
}

export interface Variable {
  name: string
  /** `***` for a secret. Absent if unset, if it may be a secret, or if only code could give it. */
  value?: string
  /** Absent if that is not known. */
  secret?: boolean
  description?: string
  /** Absent if it is declared but unset. */
  origin?: EnvOrigin
  /** What the other layers said, highest first. */
  shadowed: (EnvOrigin & { value?: string })[]
}

export interface LastBoot {
  /** An ISO 8601 time. */
  at: string
  ok: boolean
  ms: number
  entries: Entry[]
}

export interface RunningApp {
  url: string
  pid: number
  /** Tells this start from any other. */
  instance: string
  state: Readiness
  entries: Entry[]
}

export function resolved<T>(source: Source, value: T): Tier<T> {
  return { status: 'resolved', source, value }
}

export function unavailable(reason: string): Tier<never> {
  return { status: 'unavailable', reason }
}

/** The user of a bin with a built-in config has no project, so `status` omits such a tier. */
export const NO_PROJECT = unavailable('the config is built in')
