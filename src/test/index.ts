// The entry `cordis-boot/test`.
import { PassThrough } from 'node:stream'
import type { Context } from 'cordis'
import { secretsInFlag } from '../bin/flags.ts'
import { createLauncher, type FullLauncher, type Launcher } from '../bin/launcher.ts'
import { boot } from '../boot.ts'
import type { BootOptions } from '../boot.ts'
import { absolutePath } from '../config/path.ts'
import { handleOf } from '../diagnose/handle.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { declarationFilesOf, importDeclarations } from '../env/declarations/import.ts'
import { readNoFile } from '../env/file-layers.ts'
import { gatherEnv, type LoadedEnv, secretsOf } from '../env/gather.ts'
import { readSettings } from '../env/settings.ts'
import { reporterFor } from '../env/state.ts'
import { DECLARATIONS } from '../load-env.ts'
import { throwSite } from '../report/cause.ts'
import { checkOptions, KINDS, type OptionKind } from '../report/options.ts'
import { type AnyProblem, isFatal, isWarning } from '../report/problem.ts'
import { maskProblems, redactorOf } from '../report/redactor.ts'
import { BootError, problemsIn, type Warn } from '../report/reporter.ts'
import type { Environment } from '../system/folders.ts'
import { nextTurn } from '../system/wait.ts'

export interface TestOptions
  extends
    Pick<
      BootOptions,
      'patches' | 'import' | 'builtins' | 'prepare' | 'resolveFrom' | 'timeout' | 'strict'
    >,
    Partial<Pick<Launcher, 'name' | 'command' | 'args' | 'flags'>> {
  /** The app's whole environment, before the declared defaults. The shell's is not used. */
  env?: Environment
  /** By default, those of the `cordis.env.*` beside the config. */
  declarations?: EnvDeclarations
  /** Chooses the mode's patch file. `patches` lie over it. */
  mode?: string
}

const PATCHES: OptionKind = [
  'a list of patches and their files',
  (value) => typeof value === 'object' || typeof value === 'string',
]

const OPTIONS = {
  env: KINDS.variables,
  patches: PATCHES,
  import: KINDS.function,
  mode: KINDS.text,
  declarations: DECLARATIONS,
  name: KINDS.text,
  command: KINDS.text,
  args: KINDS.texts,
  flags: KINDS.object,
  builtins: KINDS.object,
  prepare: KINDS.function,
  resolveFrom: KINDS.paths,
  timeout: KINDS.milliseconds,
  strict: KINDS.boolean,
}

export interface TestLauncher extends FullLauncher {
  /** The test writes to it. */
  readonly stdin: PassThrough
  /** The test reads from it. */
  readonly stdout: PassThrough
  /** The first status that a plugin asked to exit with. The tree keeps running. */
  readonly exitStatus: number | undefined
  /** Resolves with that status. */
  readonly exited: Promise<number>
}

export interface TestApp {
  ctx: Context
  launcher: TestLauncher
  /** Each line that a bin would have printed on stderr so far. */
  warnings: string[]
  /** What is wrong with the environment or the tree now, with its codes. */
  problems(): AnyProblem[]
  /** Disposes the tree. A plugin that would not stop is named in `warnings`. */
  stop(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

/**
 * Boots a real tree inside a test, or rejects with a `BootError`. It reads no `.env` file, stores
 * nothing and leaves `process.env` alone, so trees can run side by side.
 */
export async function bootForTest(
  config: string | URL,
  options: TestOptions = {},
): Promise<TestApp> {
  checkOptions('bootForTest()', options, OPTIONS)
  if ('clock' in setImmediate)
    throw new TypeError('bootForTest needs real timers; fake them after the boot')
  const { name = 'test', command, args, flags, patches } = options
  const { builtins, resolveFrom, timeout, strict } = options
  const file = absolutePath(config)
  const caller = throwSite(new Error())
  const warnings: string[] = []
  const warn = (line: string): void => void warnings.push(line.trimEnd())
  const withAdvice = (error: unknown): never => {
    throw options.import ? error : withImportHint(name, error)
  }
  const env = await testEnv(name, file, options, warn).catch(withAdvice)

  let exitStatus: number | undefined
  let noteExit: (status: number) => void
  let root: Context | undefined
  const reporter = reporterFor(
    name,
    warn,
    () => redactorOf(root!).secrets(),
    () => env.settings,
  )
  const { launcher: base, markReady } = createLauncher({
    name,
    command,
    args,
    flags,
    env: () => env,
    streams: { stdin: new PassThrough(), stdout: new PassThrough({ encoding: 'utf8' }) },
    warn: reporter.line,
    isStopping: () => exitStatus !== undefined || handleOf(root!)!.phase === 'stopping',
    exit: (status) => noteExit((exitStatus ??= status)),
  })
  const launcher = Object.defineProperties(base, {
    exitStatus: { get: () => exitStatus },
    exited: { value: new Promise<number>((resolve) => (noteExit = resolve)) },
  }) as TestLauncher

  const booting = boot(name, file, {
    import: options.import,
    builtins,
    resolveFrom,
    timeout,
    strict,
    layers: { lastPatches: patches, caller },
    env,
    hidesProcessEnv: true,
    warn,
    prepare(ctx) {
      root = ctx
      for (const [flag, given] of Object.entries(flags ?? {}))
        for (const secret of secretsInFlag(given, [flag])) redactorOf(ctx).add(secret)
      ctx.provide('launcher', launcher)
      return options.prepare?.(ctx)
    },
  })
  const ctx = await keptAlive(booting).catch(withAdvice)
  const handle = handleOf(ctx)!
  markReady()
  // Plugins begin to serve when the launcher is ready, and the test may use them at once.
  await nextTurn()

  let stopping: Promise<void> | undefined
  const stop = (): Promise<void> =>
    (stopping ??= keptAlive(handle.stop()).then((unstopped) => {
      reporter.problems([...handle.takeUnreported(), ...unstopped])
      launcher.stdout.end()
    }))
  const problems = (): AnyProblem[] =>
    maskProblems([...env.problems, ...handle.problems()], handle.redactor)
  return { ctx, launcher, warnings, problems, stop, [Symbol.asyncDispose]: stop }
}

/** Where Node cannot load TypeScript, the test runner may. */
function withImportHint(name: string, error: unknown): unknown {
  const problems = problemsIn(error)
  if (!problems?.some(({ needsHostLoader }) => needsHostLoader)) return error
  const advice = 'under vitest, give bootForTest the option import: (url) => import(url)'
  const advised = problems.map((problem) =>
    problem.needsHostLoader
      ? { ...problem, cause: problem.cause, hint: `${problem.hint}; ${advice}` }
      : problem,
  )
  return new BootError(name, advised)
}

/** node:test cancels a test as soon as the process is idle, before we could say what is stuck. */
function keptAlive<T>(work: Promise<T>): Promise<T> {
  const { port1: port } = new MessageChannel()
  port.ref()
  return work.finally(() => port.close())
}

async function testEnv(
  name: string,
  config: string,
  options: TestOptions,
  warn: Warn,
): Promise<LoadedEnv> {
  const { env: launch = {}, mode, strict } = options
  const source = {
    config,
    declarationFiles: options.declarations ? [] : declarationFilesOf(config),
    ...options,
  }
  const { timeout } = readSettings(launch, options.timeout)
  const { declarations, problem } = await importDeclarations(source, timeout, options.import)
  if (problem) throw reporterFor(name).error([problem])
  const env = gatherEnv({
    name,
    config,
    launch,
    mode,
    overrides: strict ? { CORDIS_STRICT: '1' } : undefined,
    declarations,
    readFile: readNoFile,
    whereToSet: 'in the env option',
    // Nothing is stored there, so each checksum counts as changed.
    stateSubfolder: 'test',
  })
  const reporter = reporterFor(
    name,
    warn,
    () => [secretsOf(env)],
    () => env.settings,
  )
  if (env.problems.some(isFatal)) throw reporter.error(env.problems.filter(isFatal))
  reporter.problems(env.problems.filter(isWarning))
  return env
}
