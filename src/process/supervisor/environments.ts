import { dirname } from 'node:path'
import { checksumValues, storeChecksums } from '../../env/checksums.ts'
import { envDelta } from '../../env/delta.ts'
import type { Environment } from '../../env/layers.ts'
import { markOf, markOfProblem, type Note } from '../../env/note.ts'
import { isFatal, type Problem, type Warn } from '../../report/problem.ts'
import type { App } from './app.ts'
import { type Attempt, attemptEnv, fallbackWarning } from './child-env.ts'
import type { EnvReading } from './read-env.ts'

export interface Start {
  env: Environment
  note: Note
  /** The names that differ from the start before. */
  changed: string[]
}

/** The environments of one start after another. */
export class Environments {
  private lastGood?: EnvReading
  private readonly app: App
  private readonly timeout: number | undefined
  private readonly signal: AbortSignal
  private lastValues?: Environment

  constructor(app: App, timeout: number | undefined, signal: AbortSignal) {
    this.app = app
    this.timeout = timeout ?? (Number(app.request.launch.CORDIS_BOOT_TIMEOUT_MS) || undefined)
    this.signal = signal
  }

  /** Reads today's environment, with no falling back. */
  async attempt(): Promise<Attempt> {
    const { reading, problems } = await attemptEnv(this.app.request, { timeout: this.timeout, signal: this.signal })
    // A first start only warns of a file that it cannot read. Here the app would lose values that it has.
    const isLost = ({ code, position }: Problem): boolean =>
      code === 'env-file-unreadable' && Boolean(this.lastGood?.variables.some(({ origin }) => origin.file === position!.file))
    if (!problems.some(isLost)) return { reading, problems }
    return { problems: problems.map((problem) => isLost(problem) ? { ...problem, severity: 'error' } : problem) }
  }

  /** What to start the app with, unless there has never been a good environment, and what to print. */
  async next(): Promise<{ start?: Start; problems: readonly Problem[] }> {
    const { reading: fresh, problems } = await this.attempt()
    const reading = this.lastGood = fresh ?? this.lastGood
    if (!reading) return { problems: [...problems.filter((problem) => !isFatal(problem)), ...problems.filter(isFatal)] }
    const changed = envDelta(this.lastValues, reading.values)
    this.lastValues = reading.values
    if (this.app.isAgent) return { start: { ...withoutFiles(reading, this.app.request.launch), changed }, problems: [] }

    const { config } = this.app.request
    const note: Note = {
      ...noteOf(reading),
      settled: fresh && !fresh.hadPipe ? [] : reading.files,
      settledFolder: fresh ? undefined : dirname(config!),
      told: problems.map(markOfProblem),
    }
    // NODE_OPTIONS in a file is in time for a child.
    const warnings = fresh ? problems.filter(({ code }) => code !== 'env-too-late') : [fallbackWarning(problems, 'last good')]
    return { start: { env: reading.values, note, changed }, problems: warnings }
  }

  /** The app has booted in the latest environment, so that its checksums no longer count as changed. */
  booted(warn: Warn): void {
    const reading = this.lastGood!
    if (this.app.isCommand) storeChecksums({ ...reading, appName: this.app.request.binName }, warn)
    const checksums = reading.checksums.map((checksum) => ({ ...checksum, changed: false }))
    const values = { ...reading.values, ...checksumValues(checksums) }
    const variables = reading.variables.map((variable) => ({ ...variable, mark: markOf(values[variable.name]!) }))
    this.lastGood = { ...reading, checksums, values, variables }
  }
}

function noteOf({ variables, secrets }: Pick<EnvReading, 'variables' | 'secrets'>): Note {
  return { supervisor: process.pid, variables, secrets, settled: [], told: [] }
}

/** A project's NODE_OPTIONS or LD_PRELOAD would run its code before the agent could refuse anything. */
function withoutFiles({ variables, values }: EnvReading, launch: Environment): Omit<Start, 'changed'> {
  const given = variables.filter(({ origin }) => origin.layer === 'override' || origin.layer === 'computed')
  const env = { ...launch, ...Object.fromEntries(given.map(({ name }) => [name, values[name]])) }
  return { env, note: noteOf({ variables: given, secrets: [] }) }
}
