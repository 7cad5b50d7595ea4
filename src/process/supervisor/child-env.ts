import { resolve } from 'node:path'
import { launchEnvironment } from '../../env/apply.ts'
import type { EnvDeclarations } from '../../env/define.ts'
import { hasDeclarations } from '../../env/import-declarations.ts'
import type { Environment } from '../../env/layers.ts'
import type { FileRead } from '../../files/read.ts'
import { describeThrow } from '../../report/cause.ts'
import { isFatal, type Problem, type Warn, warnOf } from '../../report/problem.ts'
import { DECLARATIONS_MS } from '../app-options.ts'
import type { ProbeReply } from './probe.ts'
import { type EnvReading, readEnv } from './read-env.ts'

/** Each gives `undefined` where there is no such file. One that is left out finds nothing. */
export interface ChildEnvReaders {
  file?: (path: string) => string | undefined
  declarations?: (config: string) => EnvDeclarations | undefined | Promise<EnvDeclarations | undefined>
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
  /** Take the place of the file system, and of the short-lived process that runs the declarations. */
  readers?: ChildEnvReaders
  /** Milliseconds for the declarations to load. Defaults to 30000. */
  timeout?: number
  warn?: Warn
}

export interface ChildEnv {
  values: Environment
  /** `launch` means that resolving failed and there was no good environment to fall back on. */
  source: 'fresh' | 'last-good' | 'launch'
  /** What this call found. With an error among them, `source` is not `fresh`. */
  problems: readonly Problem[]
}

export interface EnvRequest extends Pick<ChildEnvOptions, 'config' | 'cwd' | 'mode' | 'overrides'> {
  binName: string
  launch: Environment
  stateSubfolder?: string
}

export interface Attempt {
  /** There only if no problem is an error. */
  reading?: EnvReading
  problems: readonly Problem[]
}

type How = Pick<ChildEnvOptions, 'readers' | 'timeout'> & { signal?: AbortSignal }

/** Reads the `.env` layers and the declarations afresh, for a child to start with. It never rejects. */
export async function resolveChildEnv(binName: string, options: ChildEnvOptions = {}): Promise<ChildEnv> {
  const { config = 'cordis.yml', cwd, mode, overrides, previous, warn } = options
  const launch = Object.freeze({ ...options.launch ?? launchEnvironment() })
  const { reading, problems } = await attemptEnv({ binName, config, cwd, mode, overrides, launch }, options)
  const lastGood = previous?.source === 'launch' ? undefined : previous?.values
  try {
    warnOf(binName, reading ? problems : [fallbackWarning(problems, lastGood ? 'last good' : 'launch')], warn)
  } catch {
    // There is nobody left to tell, and the child must still start.
  }
  if (reading) return { values: Object.freeze(reading.values), source: 'fresh', problems }
  if (lastGood) return { values: lastGood, source: 'last-good', problems }
  return { values: Object.freeze({ ...launch, ...overrides, CORDIS_APP_NAME: binName }), source: 'launch', problems }
}

export async function attemptEnv(request: EnvRequest, how: How): Promise<Attempt> {
  try {
    const { answer, problems = answer!.problems } = await read(request, how)
    return { reading: problems.some(isFatal) ? undefined : answer, problems }
  } catch (cause) {
    return { problems: [{ code: 'child-env-failed', severity: 'error', message: `the environment cannot be read: ${describeThrow(cause)}`, cause }] }
  }
}

export function fallbackWarning(problems: readonly Problem[], used: 'last good' | 'launch'): Problem {
  const [first, ...more] = problems.filter(isFatal)
  const count = more.length > 0 ? ` (and ${more.length} more)` : ''
  return { code: 'child-env-stale', severity: 'warning', message: first!.message + count, hint: `the ${used} environment is used`, position: first!.position }
}

async function read(request: EnvRequest, { readers, timeout = DECLARATIONS_MS, signal }: How): Promise<ProbeReply<EnvReading>> {
  const config = request.config && resolve(request.cwd ?? '.', request.config)
  if (readers) {
    const readFile = (path: string): FileRead => {
      const text = readers.file?.(path)
      return text === undefined ? { failure: 'missing', reason: 'does not exist' } : { bytes: Buffer.from(text), isPipe: false }
    }
    return { answer: readEnv({ ...request, readFile, declarations: await readers.declarations?.(config!) }) }
  }
  if (!config || !hasDeclarations(config)) return { answer: readEnv(request) }
  // Imported here, they would stay in memory for good, with stale copies of what they import, and could end this process.
  const { probe } = await import('./probe.ts')
  return probe<EnvReading>({ ...request, job: 'declarations', config, timeout }, request.launch, signal)
}
