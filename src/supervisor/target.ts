import { existsSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { readOutline } from '../config/outline.ts'
import { findFile, launchConfigPath } from '../config/path.ts'
import { type App, createApp, launchSettings, treeOf } from '../env/app.ts'
import { readNoFile } from '../env/file-layers.ts'
import { gatherEnv, type LoadedEnv } from '../env/gather.ts'
import type { Deadlines } from '../env/settings.ts'
import { type Environment, fingerprint } from '../files/folders.ts'
import { isFatal, type Problem } from '../problems/problem.ts'
import type { Warn } from '../problems/reporter.ts'
import { nodeArguments } from '../worker/spawn.ts'
import { agentRunBy } from './agent-command.ts'
import { askWorker } from './child-env.ts'

export interface SuperviseOptions {
  /** The program and its arguments. By default, `cordis-boot run` with `config`. */
  command?: readonly string[]
  /**
   * The config to check and watch, with the declarations beside it. Defaults to `cordis.yml`, which
   * a command need not have.
   */
  config?: string
  /** Patch files over the config. A `command` must apply the same ones itself. */
  patches?: readonly string[]
  /**
   * Restart when the config, its includes, its patches, the `.env` files or the declarations
   * change.
   */
  watch?: boolean
  mode?: string
  /** Beat the launch environment, as `--env` does. */
  overrides?: Environment
  /** Milliseconds for a boot, and for each step of a check. */
  timeout?: number
  /** Milliseconds between the signal that stops the app and SIGKILL. Defaults to 10000. */
  stopTimeout?: number
  /** Receives each labelled line. By default they go to stderr. */
  warn?: Warn
  /** @internal */
  deadlines?: Deadlines
}

/** What is supervised: its command, its files, and whether its config would boot. */
export class Target {
  readonly app: App
  readonly command: readonly string[]
  /** The command was given, and is not our own `run`. */
  readonly isCommand: boolean
  readonly isAgent: boolean
  /** Each command has its own checksums, since another command does other work. */
  readonly stateSubfolder: string | undefined
  /** With no config of its own named, an agent takes none from the working directory. */
  readonly #ignoresConfig: boolean
  /** A command need not have a config. */
  #hasConfig: boolean
  /** Files that the config names through an expression, which only a check can run. */
  #includes: readonly string[] = []
  #runningSpecifiers = new Set<string | undefined>()

  constructor(binName: string, options: SuperviseOptions) {
    const { command, mode, timeout, deadlines } = options
    const agent = command && agentRunBy(command)
    // `run` is given the timeout as a flag. Another command can only be given a variable.
    const overrides =
      command && timeout
        ? { ...options.overrides, CORDIS_BOOT_TIMEOUT_MS: String(timeout) }
        : options.overrides
    const launching = {
      name: agent ?? binName,
      mode,
      overrides,
      timeout,
      deadlines,
      resolveFrom: [],
    }
    const config = launchConfigPath(
      options.config ?? 'cordis.yml',
      launchSettings(createApp(launching)).snapshotMode,
    )
    const lastPatches = options.patches?.map((patch) => findFile(patch, ['.', dirname(config)]))
    this.isCommand = command !== undefined
    this.isAgent = agent !== undefined
    this.#hasConfig = !command || options.config !== undefined
    this.#ignoresConfig = this.isAgent && !this.#hasConfig
    this.app = createApp({
      ...launching,
      config,
      lastPatches,
      declarationFiles: this.#ignoresConfig ? [] : undefined,
    })
    this.command = command ?? [
      process.execPath,
      ...nodeArguments('cordis-boot'),
      'run',
      config,
      ...(lastPatches ?? []).map((file) => `--patch=${file}`),
      ...(timeout ? [`--timeout=${timeout}`] : []),
    ]
    this.stateSubfolder = command && `command-${fingerprint(command.join('\0'))}`
  }

  /** Every file whose change calls for a restart, whether or not it exists. */
  files(): string[] {
    const { app } = this
    const { files } = gatherEnv({ ...app, readFile: readNoFile })
    const configs = this.#ignoresConfig ? [] : readOutline(treeOf(app)).documents.keys()
    return [...files, ...app.declarationFiles, ...configs, ...this.#includes]
  }

  /** The plugins that are files of the project. */
  pluginFiles(): string[] {
    return this.#entries().flatMap(({ name, file }) =>
      /^\.\.?[/\\]/.test(name) ? [resolve(dirname(file), name)] : [],
    )
  }

  /** Call as the app starts. */
  noteStart(): void {
    if (this.isCommand) this.#runningSpecifiers = new Set(this.#entries().map(({ name }) => name))
  }

  /** What is certain to stop a boot in this environment. */
  async check({ values, secrets }: LoadedEnv, signal: AbortSignal): Promise<Problem[]> {
    if (!this.#usesConfig()) return []
    const app = { ...this.app, launch: values, overrides: undefined }
    const { result, problems } = await askWorker(
      { kind: 'preview', app, resolved: { secrets } },
      signal,
    )
    this.#includes = result?.preview?.files ?? this.#includes
    return problems.filter((problem) => isFatal(problem) && !this.#isLoadedAlready(problem))
  }

  /** Another bin may have builtins, packages and loaders that the check lacks. */
  #isLoadedAlready({ code, entry, needsHostLoader = false }: Problem): boolean {
    const needsHost = code === 'builtin-unknown' || code === 'package-missing' || needsHostLoader
    return needsHost && this.#runningSpecifiers.has(entry)
  }

  #usesConfig(): boolean {
    return (this.#hasConfig ||= !this.#ignoresConfig && existsSync(this.app.config))
  }

  #entries(): { name: string; file: string }[] {
    const entries = this.#usesConfig() ? readOutline(treeOf(this.app)).entries : []
    return entries.map(({ options, file }) => ({ name: String(options.name), file }))
  }
}
