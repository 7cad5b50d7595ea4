import { fileURLToPath } from 'node:url'
import type { Context } from 'cordis'
import { hasCleanUp } from '../boot/dispose.ts'
import type { BootOptions } from '../boot/options.ts'
import { runningTreeOf } from '../boot/running.ts'
import { nextTurn } from '../boot/wait.ts'
import { storeChecksums } from '../env/checksums.ts'
import type { LoadedEnv } from '../env/gather.ts'
import { handover } from '../env/handover.ts'
import type { LoadEnvOptions } from '../env/load.ts'
import { projectOrigin } from '../env/project-origin.ts'
import type { Launcher } from '../launcher.ts'
import { formatLine } from '../report/problem.ts'
import { configOf, envOptionsOf, snapshotModeOf } from './app-options.ts'
import { answerTo, type Arguments, parseArguments } from './arguments.ts'
import { EndOfInput } from './end-of-input.ts'
import { type Exit, STATUS } from './exit.ts'
import { exitOf } from './fail-loud.ts'
import { stopOnClosedPipe, stopOnSignals } from './signals.ts'
import { guardStdout } from './stdout-guard.ts'
import { suspectedOrigin } from './supervised.ts'

export interface ProcessOptions {
  /** The config to boot when the command line names none. Defaults to `cordis.yml` in the working directory. */
  defaultConfig?: string | URL
  /** The bin talks on stdin and stdout: it stops when stdin ends, and stray output goes to stderr. */
  agent?: boolean
  /** One sentence for `--help`. */
  summary?: string
}

/** What the command line asks for, in the forms that the five helpers take. */
export interface Launch {
  readonly config: string
  readonly snapshotMode: string | undefined
  /** For `loadEnv`. It imports the declarations that lie beside `config`. */
  envOptions(config: string): Promise<LoadEnvOptions>
  /** For `boot`. They give plugins the `launcher` service. */
  bootOptions(env: LoadedEnv): BootOptions
  /** Call with what `boot` returned. It stores the checksums and lets the plugins serve. */
  ready(ctx: Context): void
}

/** Reads the command line, and sends signals, a closed pipe and plugins' requests down one clean way out. */
export async function ownProcess(binName: string, options: ProcessOptions = {}, proc: NodeJS.Process = process): Promise<Launch> {
  const exit = exitOf(binName, proc)
  const syntax = { usage: '[config] [flags]', summary: options.summary ?? 'Boot the plugin tree of a config.' }
  const args = parseArguments(binName, proc.argv.slice(2), syntax)
  const answer = answerTo(binName, args, syntax)
  stopOnClosedPipe(proc, exit)
  if (answer === undefined) return launchWith(binName, args, options, proc)
  proc.stdout.write(answer)
  exit.leave(STATUS.done)
  return new Promise(() => {})
}

export function launchWith(binName: string, args: Arguments, { defaultConfig, agent }: ProcessOptions, proc: NodeJS.Process): Launch {
  const exit = exitOf(binName, proc)
  stopOnSignals(proc, exit)
  handover()?.reply('booting')
  const guarded = agent && !proc.stdout.isTTY ? guardStdout(exit, proc) : undefined
  const input = agent ? new EndOfInput(binName, proc.stdin, exit) : undefined
  if (agent) exit.onEnd.add(() => proc.stdin.isRaw && proc.stdin.setRawMode(false))
  const leaving = new AbortController()
  exit.onLeave.add(() => leaving.abort())
  const warn = (line: string): void => exit.outputs.print(line)

  let env: LoadedEnv
  let isReady = false
  let announceReady: () => void
  const launcher: Launcher = {
    name: binName,
    get state() {
      return exit.status !== undefined ? 'stopping' : isReady ? 'ready' : 'starting'
    },
    ready: new Promise((resolve) => (announceReady = resolve)),
    get stdin() {
      return proc.stdin
    },
    get stdout() {
      return guarded ?? proc.stdout
    },
    warn: (message) => warn(`${formatLine(binName, message)}\n`),
    projectOrigin: (variable) => projectOrigin(env, variable) ?? suspectedOrigin(env, variable),
    hold: (work) => input?.hold(work),
    exit: (status = STATUS.done) => exit.leave(checkedStatus(status)),
    restart: () => exit.leave(STATUS.restart),
  }
  const timeout = (): number => args.timeout ?? env.settings.CORDIS_BOOT_TIMEOUT_MS

  return {
    config: configOf(args, args.operand ?? (defaultConfig instanceof URL ? fileURLToPath(defaultConfig) : defaultConfig)),
    snapshotMode: snapshotModeOf(args),
    envOptions: async (config) => ({ ...await envOptionsOf(binName, args, config), warn }),
    bootOptions(loaded) {
      env = loaded
      return { timeout: timeout(), signal: leaving.signal, warn, prepare: (ctx) => ctx.provide('launcher', launcher) }
    },
    ready(ctx) {
      if (!stopWithTree(ctx, exit, proc)) return
      storeChecksums(env, warn)
      isReady = true
      void input?.watch(guarded ?? proc.stdout, timeout())
      announceReady()
    },
  }
}

/** The process ends when a plugin disposes the app, or when there is nothing left to do. False if it is ending already. */
function stopWithTree(ctx: Context, exit: Exit, proc: NodeJS.Process): boolean {
  const { tracker } = runningTreeOf(ctx)!
  const leave = (): void => exit.leave(Number(proc.exitCode ?? STATUS.done))
  void tracker.disposal.then(leave)
  proc.on('beforeExit', () => hasCleanUp(tracker) && leave())
  // A boot that ended because the process was idle has used up a `beforeExit`, and one more turn brings another.
  void nextTurn()
  return !tracker.isDisposed
}

function checkedStatus(status: number): number {
  // The system keeps only the low byte, so 256 would read as success.
  if (Number.isInteger(status) && status >= 0 && status <= 255) return status
  throw new RangeError(`an exit status is a whole number from 0 to 255, not ${status}`)
}
