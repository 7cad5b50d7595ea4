import { type App, createApp, envOf } from '../../app/app.ts'
import { declaringFilesOf } from '../../app/declarations.ts'
import { EXTRAS } from '../../boot/options.ts'
import type { EnvDeclarations } from '../../env/declarations/define.ts'
import { readNoFile } from '../../env/layers/file-layers.ts'
import type { LoadedEnv } from '../../env/loaded.ts'
import { envState, reporterFor } from '../../env/state.ts'
import { attempt, describeThrow } from '../../report/cause.ts'
import { checkOptions, KINDS } from '../../report/options.ts'
import { isFatal, problem, type Problem } from '../../report/problem.ts'
import type { Warn } from '../../report/reporter.ts'
import type { Environment } from '../../system/folders.ts'
import type { FileRead } from '../../system/read.ts'
import type { Deadlines } from '../../system/wait.ts'
import type { Answer, Job } from '../worker/protocol.ts'

/** Each gives `undefined` where there is no such file. One that is left out finds nothing. */
export interface ChildEnvReaders {
  file?: (path: string) => string | undefined
  declarations?: (
    config: string,
  ) => EnvDeclarations | undefined | Promise<EnvDeclarations | undefined>
}

export interface ChildEnvOptions {
  /** The declarations lie beside it. Defaults to `cordis.yml`. */
  config?: string
  /** Where the search for `.env` files starts. */
  cwd?: string
  mode?: string
  /** Beat the launch environment, as `--env` does. */
  overrides?: Environment
  /** By default `process.env`, without what `loadEnv` put there. */
  launch?: Environment
  /** What the call before this one gave. Its values are used if resolving fails. */
  previous?: ChildEnv
  /** Take the place of the file system, and of the process that runs the declarations. */
  readers?: ChildEnvReaders
  /** Milliseconds for the declarations to load. Defaults to `CORDIS_BOOT_TIMEOUT_MS`, or 30000. */
  timeout?: number
  warn?: Warn
  /** @internal */
  [EXTRAS]?: { deadlines: Deadlines }
}

export interface ChildEnv {
  values: Environment
  /** `launch` means that resolving failed and there was no good environment to fall back on. */
  source: 'fresh' | 'last-good' | 'launch'
  /** What this call found. With an error among them, `source` is not `fresh`. */
  problems: readonly Problem[]
}

export interface EnvReading {
  /** Undefined if one of the problems is an error. */
  env?: LoadedEnv
  problems: readonly Problem[]
  /** To watch: the secrets' files, and what the declarations import. */
  files: readonly string[]
  /** The declarations could not be loaded. */
  declarationsFailed?: boolean
}

interface ReadOptions extends Pick<Job, 'stateSubfolder' | 'listsModules'> {
  readers?: ChildEnvReaders
  signal?: AbortSignal
}

const OPTIONS = {
  config: KINDS.text,
  cwd: KINDS.text,
  mode: KINDS.text,
  overrides: KINDS.variables,
  launch: KINDS.variables,
  previous: KINDS.object,
  readers: KINDS.object,
  timeout: KINDS.milliseconds,
  warn: KINDS.function,
}

/** Reads the `.env` layers and the declarations afresh, for a child. It never rejects. */
export async function resolveChildEnv(
  binName: string,
  options: ChildEnvOptions = {},
): Promise<ChildEnv> {
  const { previous, readers, warn, launch = envState.launchEnvironment(), ...rest } = { ...options }
  const { env, problems } = await readEnv(
    () => {
      checkOptions('resolveChildEnv()', options, OPTIONS)
      return createApp({ ...rest, ...rest[EXTRAS], name: binName, launch: { ...launch } })
    },
    { readers },
  )
  const lastGood = previous?.source === 'launch' ? undefined : previous?.values
  const warnings = env ? problems : [fallbackWarning(problems, lastGood ? 'last good' : 'launch')]
  // The child must start even if `warn` throws.
  attempt(() => reporterFor(binName, warn).problems(warnings))
  if (env) return { values: Object.freeze(env.values), source: 'fresh', problems }
  if (lastGood) return { values: lastGood, source: 'last-good', problems }
  const values = Object.freeze({ ...launch, ...rest.overrides, CORDIS_APP_NAME: binName })
  return { values, source: 'launch', problems }
}

/** Never rejects. `getApp` is a function, since creating an app may throw. */
export async function readEnv(getApp: () => App, options: ReadOptions): Promise<EnvReading> {
  const { readers, signal, stateSubfolder, listsModules } = options
  try {
    const app = getApp()
    // Declarations run in a worker: here their imports would stay cached, and they could exit.
    if (!readers && (app.declarations || declaringFilesOf(app).length > 0)) {
      const job: Job = { kind: 'declarations', app, stateSubfolder, listsModules }
      const { result, problems, inputs } = await askWorker(job, signal)
      if (problems.length > 0) return { problems, files: inputs, declarationsFailed: true }
      return readingOf(result!.env, inputs)
    }
    const readFile = (path: string): FileRead => {
      const text = readers!.file?.(path)
      return text === undefined ? readNoFile() : { bytes: Buffer.from(text), isPipe: false }
    }
    const given = readers && { readFile, declarations: await readers.declarations?.(app.config) }
    return readingOf(envOf(app, { stateSubfolder, ...given }), [])
  } catch (cause) {
    const message = `the environment cannot be read: ${describeThrow(cause)}`
    return { problems: [problem('child-env-failed', { message, cause })], files: [] }
  }
}

function readingOf(env: LoadedEnv, inputs: string[]): EnvReading {
  const { problems, secretFiles } = env
  const files = [...inputs, ...secretFiles]
  return { env: problems.some(isFatal) ? undefined : env, problems, files }
}

/** Gives the problems of the declarations or the tree. A worker that failed is one too. */
export async function askWorker(
  job: Job,
  signal?: AbortSignal,
): Promise<Pick<Answer, 'result'> & { problems: Problem[]; inputs: string[] }> {
  const { runWorker } = await import('../worker/spawn.ts')
  const { result, failure, inputs = [] } = await runWorker(job, { signal })
  return failure
    ? { problems: [{ ...failure, code: 'probe-failed' }], inputs }
    : { result, problems: result!.problems, inputs }
}

export function fallbackWarning(
  problems: readonly Problem[],
  used: 'last good' | 'launch',
): Problem {
  const [first, ...more] = problems.filter(isFatal)
  const count = more.length > 0 ? ` (and ${more.length} more)` : ''
  return problem('child-env-stale', {
    message: first!.message + count,
    hint: `the ${used} environment is used`,
    position: first!.position,
  })
}
