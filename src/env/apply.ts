import { handover } from './handover.ts'
import { type Environment, recordOf } from './layers.ts'

interface Change {
  before: string | undefined
  after: string | undefined
  /** The file, if the one-file form of `loadEnv` made the change. */
  file?: string
}

/** What we did to `process.env`, so that a second load does not take the first one's values for the shell's. */
const changes = new Map<string, Change>()

/** `process.env` without what `loadEnv` or a supervisor put there. */
export function launchEnvironment(): Environment {
  const launch = recordOf(Object.entries(process.env))
  for (const [name, { before }] of standingChanges()) {
    if (before === undefined) delete launch[name]
    else launch[name] = before
  }
  for (const { name, value } of handover()?.variables ?? []) if (launch[name] === value) delete launch[name]
  return Object.freeze(launch)
}

export function filesLoadedSingly(): string[] {
  return [...new Set(standingChanges().flatMap(([, { file }]) => file ?? []))]
}

export function addVariable(name: string, value: string, file: string): void {
  process.env[name] = value
  changes.set(name, { before: undefined, after: process.env[name], file })
}

/** Makes `process.env` hold `values` and nothing else. */
export function replaceEnvironment(values: Environment): void {
  const launch = launchEnvironment()
  const current = recordOf(Object.entries(process.env))
  changes.clear()
  for (const name of Object.keys({ ...current, ...launch, ...values })) {
    const value = values[name]
    if (value === undefined) delete process.env[name]
    else if (value !== current[name]) process.env[name] = value
    if (value !== launch[name]) changes.set(name, { before: launch[name], after: value })
  }
}

/** A variable that the program has set since then is the program's own. */
function standingChanges(): [string, Change][] {
  return [...changes].filter(([name, { after }]) => process.env[name] === after)
}
