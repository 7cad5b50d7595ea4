import { dirname } from 'node:path'
import { checksumValues, storeChecksums } from '../../env/checksums.ts'
import type { LoadedEnv } from '../../env/gather.ts'
import { envDelta } from '../../env/layers/layers.ts'
import { isFatal, isWarning, type Problem } from '../../report/problem.ts'
import type { Environment } from '../../system/folders.ts'
import { markOf, markOfProblem, type Note, type NotedVariable } from '../../system/note.ts'
import { attemptEnv, type EnvAttempt, fallbackWarning } from './child-env.ts'
import type { Target } from './target.ts'

export interface Start {
  env: Environment
  note: Note
  /** The names that differ from the start before. */
  changed: string[]
  /** Milliseconds for its disposers, where that is set. */
  stopTimeout?: number
}

/** The environments of one start after another. */
export class Environments {
  /** The latest that had no error. */
  latest?: LoadedEnv
  /** That of the latest start. */
  #lastGood?: LoadedEnv
  #lastValues?: Environment
  readonly #target: Target
  readonly #signal: AbortSignal

  constructor(target: Target, signal: AbortSignal) {
    this.#target = target
    this.#signal = signal
  }

  /** Reads the environment as it is now, with no falling back. */
  async attempt(): Promise<Omit<EnvAttempt, 'inputs'>> {
    const { app, stateSubfolder, watches } = this.#target
    const options = { stateSubfolder, listsModules: watches, signal: this.#signal }
    const { env, problems, inputs } = await attemptEnv(() => app, options)
    this.#target.envInputs.update(inputs, env !== undefined)
    this.latest = env ?? this.latest
    // A first start only warns of a file that it cannot read. Here the app would lose values.
    const files = Object.values(this.#lastGood?.variables ?? {}).map(({ origin }) => origin.file)
    const isLost = ({ code, position }: Problem): boolean =>
      code === 'env-file-unreadable' && files.includes(position!.file)
    if (!problems.some(isLost)) return { env, problems }
    return {
      problems: problems.map((problem) =>
        isLost(problem) ? { ...problem, severity: 'error' } : problem,
      ),
    }
  }

  /** What to print, and what to start the app with unless no environment has ever been good. */
  async next(): Promise<{ start?: Start; problems: readonly Problem[] }> {
    const { env: fresh, problems } = await this.attempt()
    const env = (this.#lastGood = fresh ?? this.#lastGood)
    if (!env) return { problems: [...problems.filter(isWarning), ...problems.filter(isFatal)] }
    const changed = envDelta(this.#lastValues, env.values)
    this.#lastValues = env.values
    const { app, isAgent, watches } = this.#target
    const { stopTimeout } = env.settings
    const start = { changed, stopTimeout }
    const note = { pid: process.pid, watches, secrets: [], settled: [], reported: [] }
    if (isAgent) {
      // A project's NODE_OPTIONS or LD_PRELOAD would run its code before the agent could refuse it.
      const variables = notedVariables(env).filter(
        ({ origin }) => origin.layer === 'override' || origin.layer === 'computed',
      )
      const given = Object.fromEntries(variables.map(({ name }) => [name, env.values[name]]))
      return {
        start: { ...start, env: { ...app.launch, ...given }, note: { ...note, variables } },
        problems: [],
      }
    }

    const fullNote: Note = {
      ...note,
      variables: notedVariables(env),
      secrets: env.secrets,
      settled: fresh && !fresh.hasPipe ? [] : env.files,
      settledFolder: fresh ? undefined : dirname(app.config),
      reported: problems.map(markOfProblem),
    }
    // NODE_OPTIONS in a file is in time for a child.
    const warnings = fresh
      ? problems.filter(({ code }) => code !== 'env-too-late')
      : [fallbackWarning(problems, 'last good')]
    return { start: { ...start, env: env.values, note: fullNote }, problems: warnings }
  }

  /** There is no app to keep up, so the next start waits for an environment with no error. */
  dropFallback(): void {
    this.#lastGood = undefined
  }

  /** The app has booted in the latest environment, so its checksums no longer count as changed. */
  markBooted(): Problem[] {
    const env = this.#lastGood!
    const checksums = env.checksums.map((checksum) => ({ ...checksum, changed: false }))
    this.#lastGood = { ...env, checksums, values: { ...env.values, ...checksumValues(checksums) } }
    // Our own `run` stores them itself.
    return this.#target.isCommand ? storeChecksums(env) : []
  }
}

/** The variables that did not come from the launch environment, without their values. */
export function notedVariables({ variables }: LoadedEnv): NotedVariable[] {
  return Object.entries(variables)
    .filter(([, { origin }]) => origin.layer !== 'launch')
    .map(([name, { value, origin, uses }]) => ({ name, mark: markOf(value), origin, uses }))
}
