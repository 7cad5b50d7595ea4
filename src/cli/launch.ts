import type { Context } from 'cordis'
import { boot } from '../boot/boot.ts'
import { BootHandle, handleOf } from '../boot/handle.ts'
import type { BootOptions } from '../boot/start.ts'
import { createApp, launchSettings } from '../env/app.ts'
import type { LoadedEnv } from '../env/gather.ts'
import { loadEnv, type LoadEnvOptions } from '../env/load.ts'
import { envState } from '../env/state.ts'
import { nextTurn } from '../problems/wait.ts'
import { showOnlyArguments } from '../process/argv.ts'
import { EndOfInput } from '../process/end-of-input.ts'
import { type Exit, STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { createLauncher } from '../process/launcher.ts'
import { stopOnClosedPipe, stopOnSignals } from '../process/signals.ts'
import { guardStdout } from '../process/stdout-guard.ts'
import { answerTo, parseArguments, type Syntax } from './arguments.ts'
import { appOf, declarationsOf, type Invocation } from './invocation.ts'
import { storeChecksumsAfterWork } from '../process/checksums.ts'

export interface ProcessOptions {
  /** The config to boot when the command line names none. Defaults to `./cordis.yml`. */
  defaultConfig?: string | URL
  /**
   * The bin talks on stdin and stdout: it stops when stdin ends, and stray output goes to stderr.
   */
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

/**
 * Reads the command line, and leads signals, a closed pipe and plugins' requests to a clean stop.
 */
export async function ownProcess(
  binName: string,
  options: ProcessOptions = {},
  proc: NodeJS.Process = process,
): Promise<Launch> {
  const exit = exitOf(binName, proc)
  const syntax: Syntax = {
    usage: '[config] [flags]',
    takesRest: 'arguments',
    summary: options.summary ?? 'Boot the plugin tree of a config.',
  }
  const args = parseArguments(binName, proc.argv.slice(2), syntax)
  const answer = answerTo(binName, args, syntax)
  stopOnClosedPipe(proc, exit)
  if (answer === undefined) return createLaunch({ name: binName, args, proc, exit }, options)
  proc.stdout.write(answer)
  exit.leave(STATUS.done)
  return new Promise(() => {})
}

/** `cordis-boot run` */
export async function run(invocation: Invocation): Promise<undefined> {
  const { name } = invocation
  const launch = createLaunch(invocation, {})
  const env = loadEnv(name, await launch.envOptions(launch.config))
  launch.ready(await boot(name, launch.config, launch.bootOptions(env)))
}

function createLaunch(invocation: Invocation, { defaultConfig, agent }: ProcessOptions): Launch {
  const { name, args, proc, exit } = invocation
  const app = appOf(invocation, args.operand, defaultConfig)
  showOnlyArguments(proc, args.rest ?? [])
  stopOnSignals(proc, exit)
  envState.handover?.reply('booting')
  const guarded = agent && !proc.stdout.isTTY ? guardStdout(exit, proc) : undefined
  const input = agent ? new EndOfInput(proc.stdin, exit) : undefined
  if (agent) exit.onEnd.add(() => proc.stdin.isRaw && proc.stdin.setRawMode(false))
  const warn = (line: string): void => exit.outputs.print(line)

  let env: LoadedEnv
  const { launcher, markReady } = createLauncher({
    name,
    args: args.rest,
    env: () => env,
    streams: {
      get stdin() {
        return proc.stdin
      },
      get stdout() {
        return guarded ?? proc.stdout
      },
    },
    warn: exit.reporter.line,
    isStopping: () => exit.status !== undefined,
    exit: (status) => exit.leave(status),
    hold: (work) => input?.hold(work),
  })
  exit.booted = launcher.ready
  const timeout = (): number => app.timeout ?? env.settings.timeout

  return {
    config: app.config,
    snapshotMode: launchSettings(app).snapshotMode,
    async envOptions(config) {
      const declarations = await declarationsOf(
        createApp({ ...app, config, declarationFiles: undefined }),
        exit,
      )
      return { config, mode: app.mode, overrides: app.overrides, declarations, warn }
    },
    bootOptions(loaded) {
      env = loaded
      const prepare = (ctx: Context): unknown => ctx.provide('launcher', launcher)
      return {
        timeout: timeout(),
        signal: exit.leaving,
        deadlines: app.deadlines,
        warn,
        prepare,
        layers: { userPatch: app.userPatch, lastPatches: app.lastPatches },
      }
    },
    ready(ctx) {
      const handle = handleOf(ctx)!
      if (!stopWithTree(handle, exit, proc)) return
      void storeChecksumsAfterWork(env, handle, exit)
      void input?.watch(guarded ?? proc.stdout, timeout())
      markReady()
    },
  }
}

/** Ends the process when the app is disposed or has nothing left to do. False if that is now. */
function stopWithTree(handle: BootHandle, exit: Exit, proc: NodeJS.Process): boolean {
  const leave = (): void => exit.leave(Number(proc.exitCode ?? STATUS.done))
  // Not from inside the event, where cordis is in the middle of changing the root's state.
  const leaveSoon = (): void => queueMicrotask(leave)
  if (handle.phase === 'stopping') leaveSoon()
  handle.on('stopping', leaveSoon)
  proc.on('beforeExit', () => handle.hasDisposers() && leave())
  // A boot that ended by going idle has used up a `beforeExit`. One more turn brings another.
  void nextTurn()
  return handle.phase !== 'stopping'
}
