// The entry `cordis-boot/test`.
import { PassThrough } from 'node:stream'
import type { Context } from 'cordis'
import { bootOptionsOf, envOf } from '../app/app.ts'
import { commandOf, runCommand } from '../app/command.ts'
import { importDeclarations } from '../app/declarations.ts'
import { checkFlagValues, commandLineSecrets } from '../app/invocation.ts'
import { createLauncher, type FullLauncher } from '../app/launcher.ts'
import type { AppDefinition, ProcessOptions } from '../app/options.ts'
import { STATUS, statusOf } from '../boot/exit.ts'
import { type BootHandle, handleOf } from '../boot/handle.ts'
import { start } from '../boot/start.ts'
import { readNoFile } from '../env/layers/file-layers.ts'
import { reportEnv, reporterFor } from '../env/state.ts'
import { throwSite } from '../report/cause.ts'
import { isFatal, type Problem, withHint } from '../report/problem.ts'
import { BootError, problemsIn } from '../report/reporter.ts'
import { maskProblems, redactorOf } from '../report/secrets/redactor.ts'
import { nextTurn } from '../system/wait.ts'
import { type TestOptions, testTargetOf } from './app.ts'

export type { TestOptions }

export interface TestLauncher<App = unknown> extends FullLauncher<App> {
  /** The test writes to it. */
  readonly stdin: PassThrough
  /** The test reads from it. */
  readonly stdout: PassThrough
  /** The first status that a plugin or the command asked for. The tree keeps running. */
  readonly exitStatus: number | undefined
  /** Resolves with that status. */
  readonly exited: Promise<number>
}

export interface TestApp<App = unknown> {
  ctx: Context
  launcher: TestLauncher<App>
  /** Each line that a bin would have printed on stderr so far. */
  warnings: string[]
  /** What is wrong with the environment, the tree or the command now, with its codes. */
  problems(): Problem[]
  /** Disposes the tree. A plugin that would not stop is named in `warnings`. */
  stop(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

/**
 * Boots a real tree inside a test, or rejects with a `BootError`. It reads no `.env` file, stores
 * nothing and leaves `process.env` alone, so trees can run side by side.
 */
export function bootForTest<Values, Flags, CommandFlags, CommandArgs, Optional>(
  app: AppDefinition<Values, Flags, CommandFlags, CommandArgs, Optional>,
  options?: TestOptions,
): Promise<TestApp<typeof app>>
export function bootForTest(
  config: string | URL | ProcessOptions,
  options?: TestOptions,
): Promise<TestApp>
export async function bootForTest(
  configOrApp: string | URL | ProcessOptions,
  options: TestOptions = {},
): Promise<TestApp> {
  const parsed = testTargetOf(configOrApp, options, throwSite(new Error()))
  if ('clock' in setImmediate)
    throw new TypeError('bootForTest needs real timers; fake them after it has resolved')
  const { name, app } = parsed
  const warnings: string[] = []
  const warn = (line: string): void => void warnings.push(line.trimEnd())
  const throwWithHint = (error: unknown): never => {
    throw options.import ? error : withImportHint(name, error)
  }
  const { declarations, problem } = await importDeclarations(app, options.import)
  if (problem) throwWithHint(reporterFor(name).error([problem]))
  checkFlagValues(parsed, declarations)
  const env = envOf(app, {
    declarations,
    readFile: readNoFile,
    whereToSet: 'in the env option',
    // Nothing is stored there, so each checksum counts as changed.
    stateSubfolder: 'test',
  })
  reportEnv(name, env, warn)

  let exitStatus: number | undefined
  let noteExit: (status: number) => void
  let handle!: BootHandle
  const stdin = new PassThrough()
  const { launcher: base, markReady } = createLauncher(app, {
    env: () => env,
    stdin: () => stdin,
    stdout: new PassThrough({ encoding: 'utf8' }),
    warn: (text, about) => handle.parts.reporter.line(text, about),
    isStopping: () => exitStatus !== undefined || handle.phase === 'stopping',
    exit: (status) => noteExit((exitStatus ??= status)),
  })
  const launcher = Object.defineProperties(base, {
    isTestOfApp: { value: parsed.options === configOrApp },
    exitStatus: { get: () => exitStatus },
    exited: { value: new Promise<number>((resolve) => (noteExit = resolve)) },
  }) as TestLauncher

  const setUp = (ctx: Context): void => {
    handle = handleOf(ctx)!
    for (const secret of commandLineSecrets(parsed, declarations)) redactorOf(ctx).add(secret)
    ctx.provide('launcher', launcher)
  }
  const bootOptions = bootOptionsOf(app, env, setUp, { hidesProcessEnv: true })
  const { import: load, strict } = options
  const booting = start(name, app.config, { ...bootOptions, import: load, strict, warn })
  const ctx = await keptAlive(booting).catch(throwWithHint)
  const { reporter } = handle.parts
  markReady()
  // Plugins begin to serve when the launcher is ready, and the test may use them at once.
  await nextTurn()

  const commandProblems: Problem[] = []
  const stopped = new AbortController()
  handle.on('stopping', () => stopped.abort())
  if (commandOf(parsed)?.run && launcher.state === 'ready') {
    const given = { ctx, env: env.declared.values, signal: stopped.signal }
    void runCommand(parsed, given).then(({ problems, status }) => {
      if (stopped.signal.aborted) return
      reporter.problems(problems ?? [])
      commandProblems.push(...(problems ?? []))
      if (problems) return launcher.exit(statusOf(problems))
      // As in a bin, a failed plugin turns the status 0 into 1.
      const isBroken = handle.failures().some(isFatal)
      launcher.exit(status || (isBroken ? STATUS.failure : STATUS.done))
    })
  }

  let stopping: Promise<void> | undefined
  const stop = (): Promise<void> =>
    (stopping ??= keptAlive(handle.stop()).then((unstopped) => {
      reporter.problems([...handle.takeUnreported(), ...unstopped])
      launcher.stdout.end()
    }))
  const problems = (): Problem[] =>
    maskProblems([...env.problems, ...handle.problems(), ...commandProblems], reporter.redactor)
  return { ctx, launcher, warnings, problems, stop, [Symbol.asyncDispose]: stop }
}

/** Where Node cannot load TypeScript, the test runner may. */
function withImportHint(name: string, error: unknown): unknown {
  const problems = problemsIn(error)
  if (!problems?.some(({ needsHostLoader }) => needsHostLoader)) return error
  const advice = 'under vitest, give bootForTest the option import: (url) => import(url)'
  // A masked problem's `cause` is not enumerable, so a copy would lose it.
  const advise = (one: Problem): Problem =>
    one.needsHostLoader ? { ...withHint(one, advice), cause: one.cause } : one
  return new BootError(name, problems.map(advise))
}

/** node:test cancels a test as soon as the process is idle, before we could say what is stuck. */
function keptAlive<T>(work: Promise<T>): Promise<T> {
  const { port1: port } = new MessageChannel()
  port.ref()
  return work.finally(() => port.close())
}
