import { basename, dirname, isAbsolute, parse, resolve } from 'node:path'
import { type App, createApp, envOf, treeOf, withReplayConfig } from '../../app/app.ts'
import { EXTRAS } from '../../boot/options.ts'
import { type OutlineEntry, readOutline } from '../../config/outline.ts'
import { findFile } from '../../config/path.ts'
import { readNoFile } from '../../env/layers/file-layers.ts'
import { withoutUnset } from '../../env/layers/layers.ts'
import type { LoadedEnv } from '../../env/loaded.ts'
import { checkOptions, KINDS, type OptionKind } from '../../report/options.ts'
import { isFatal, type Problem } from '../../report/problem.ts'
import type { Warn } from '../../report/reporter.ts'
import { type Environment, exists } from '../../system/folders.ts'
import { fingerprint } from '../../system/hash.ts'
import { reloadsPlugins } from '../../system/modules.ts'
import type { Deadlines } from '../../system/wait.ts'
import type { Job } from '../worker/protocol.ts'
import { nodeArguments } from '../worker/spawn.ts'
import { askWorker, type EnvReading, fallbackWarning, readEnv } from './child-env.ts'
import type { ChildOptions } from './child.ts'
import { type StartMessage, SUPERVISOR_PID } from './protocol.ts'
import { Watcher } from './watcher.ts'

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
  /** Restart when the config, a patch, the environment or a plugin changes. */
  watch?: boolean
  mode?: string
  /** Beat the launch environment, as `--env` does. */
  overrides?: Environment
  /** Milliseconds for a boot, and for each step of a check. */
  timeout?: number
  /**
   * Milliseconds for the app to stop. It gets them as `CORDIS_STOP_TIMEOUT_MS`; SIGKILL follows.
   */
  stopTimeout?: number
  /** Receives each labelled line. By default they go to stderr. */
  warn?: Warn
  /** @internal `own` is for a bin that supervises itself. */
  [EXTRAS]?: { deadlines?: Deadlines; own?: { app: App; isAgent: boolean } }
}

const OPTIONS = {
  command: [
    'a list of the program and its arguments',
    (value: unknown) => KINDS.texts[1](value) && Boolean((value as string[])[0]),
  ],
  config: KINDS.text,
  patches: KINDS.texts,
  watch: KINDS.boolean,
  mode: KINDS.text,
  overrides: KINDS.variables,
  timeout: KINDS.milliseconds,
  stopTimeout: KINDS.milliseconds,
  warn: KINDS.function,
} satisfies Record<string & keyof SuperviseOptions, OptionKind>

const AGENT = /(?:^|[/\\])(cordis-(?:stdio|acp)-agent)(?:@[^/\\]*|\.(?:js|ts|cmd|ps1))?$/
/** A script's file, but not a package manager's, which runs what follows it. */
const OWN_SCRIPT = /^(?!-|p?np[mx]|yarn|corepack).+\.[cm]?[jt]s$/

/** What is supervised: the bin itself, or a command. It starts, checks and watches it. */
export class SupervisedApp {
  readonly app: App
  readonly isCommand: boolean
  readonly watcher?: Watcher
  /** An agent is started in folders that nobody has vetted, so it takes no value from us. */
  readonly #isAgent: boolean
  readonly #command: readonly string[]
  readonly #options: SuperviseOptions
  /** An agent uses no config from the working directory, unless one is named. */
  readonly #ignoresConfig: boolean
  /** The files that the last check found: includes that an expression names, and imports. */
  #checkedFiles: readonly string[] = []
  /** The plugins that a command was started with. */
  #runningPlugins: readonly string[] = []

  constructor(binName: string, options: SuperviseOptions, onEdit: (files: string[]) => void) {
    checkOptions('supervise()', options, OPTIONS)
    const { command, [EXTRAS]: { own } = {} } = options
    const agent = command && agentRunBy(command)
    this.#options = options
    this.isCommand = command !== undefined
    this.#isAgent = own?.isAgent ?? agent !== undefined
    this.#ignoresConfig = agent !== undefined && options.config === undefined
    this.app = own?.app ?? appFor(agent ?? binName, options)
    if (this.#ignoresConfig) this.app.declarationFiles = []
    const { config, lastPatches = [], bin } = this.app
    const run = ['run', config, ...lastPatches.map((file) => `--patch=${file as string}`)]
    const binArguments = [...nodeArguments('cordis-boot', bin), ...(bin ? [] : run)]
    this.#command = command ?? [process.execPath, ...binArguments]
    if (options.watch) this.watcher = new Watcher(onEdit)
  }

  /** Reads the environment as it is now. `previous` is the one that the app last started with. */
  async readEnv(previous: LoadedEnv | undefined, signal: AbortSignal): Promise<EnvReading> {
    const { app, watcher } = this
    const { command, watch } = this.#options
    watcher?.add(this.#configFiles())
    this.watchPlugins()
    // Each command has its own checksums, since another command does other work.
    const stateSubfolder = command && `command-${fingerprint(command.join('\0'))}`
    const reading = await readEnv(() => app, { stateSubfolder, listsModules: watch, signal })
    // A first start only warns of a file that it cannot read. A restart would lose its values.
    const usedFiles = Object.values(previous?.variables ?? {}).map(({ origin }) => origin.file)
    const problems = reading.problems.map((problem): Problem => {
      const isLost =
        problem.code === 'env-file-unreadable' && usedFiles.includes(problem.position!.file)
      return isLost ? { ...problem, severity: 'error' } : problem
    })
    const errors = problems.filter(isFatal)
    // Removing a misnamed file mends the environment too.
    const filesAtFault = errors.flatMap(({ position }) => position?.file ?? [])
    watcher?.addDependencies([...reading.files, ...filesAtFault])
    return { ...reading, problems, env: errors.length > 0 ? undefined : reading.env }
  }

  /** A child that reads the `.env` files itself prints their warnings itself. */
  warningsToPrint({ env, problems }: EnvReading): readonly Problem[] {
    // An agent reads its own files whatever the supervisor found, so it has no fallback.
    if (!env) return this.#isAgent ? [] : [fallbackWarning(problems, 'last good')]
    if (this.#readsOwnFiles(env)) return []
    // A command has the variables from its spawn on, so none of them comes too late.
    return env.problems.filter(({ code }) => !(this.isCommand && code === 'env-too-late'))
  }

  /** `env` is that of `reading`, or the last good one if `reading` has none. */
  prepareStart(env: LoadedEnv, reading: EnvReading): ChildOptions {
    const { launch, overrides, settings, timeout, deadlines } = this.app
    const { watcher } = this
    const command = this.#command
    const shell = { ...launch, ...withoutUnset({ ...overrides, CORDIS_MODE: settings.mode }) }
    if (this.isCommand) {
      this.#runningPlugins = this.#enabledEntries().map(specifierOf)
      // A project's NODE_OPTIONS or LD_PRELOAD would run its code before an agent could refuse it.
      return { command, env: this.#isAgent ? shell : env.values }
    }
    const start: StartMessage = { supervision: 'start', watch: this.#options.watch === true }
    if (!this.#isAgent && (!reading.env || !this.#readsOwnFiles(env))) {
      // A value from a file keeps its origin, since a relative path starts from that file. One of the
      // shell's rank or above, such as a checksum or the secret behind `NAME_FILE`, joins the shell's.
      start.fileLayers = []
      for (const [name, { origin }] of Object.entries(env.variables)) {
        const { layer, file, line } = origin
        const value = env.values[name]!
        if (['launch', 'override', 'computed'].includes(layer)) shell[name] = value
        else start.fileLayers.push({ name: layer, file, values: { [name]: { value, line } } })
      }
      start.secrets = env.secrets.flatMap((name) => env.values[name] ?? [])
      start.skipDeclarations = reading.declarationsFailed
    }
    const bootTimeout = timeout ?? env.settings.timeout
    const bin = { start, bootTimeout, graceMs: deadlines.worker }
    return { command, env: { ...shell, [SUPERVISOR_PID]: String(process.pid) }, bin, watcher }
  }

  /** Milliseconds until SIGKILL. The bin has its own deadline, and then says what would not stop. */
  stopTimeout(env: LoadedEnv): number {
    const { settings } = env
    const { kill, lastWords } = this.app.deadlines
    const ofBin = !this.isCommand && settings.stopTimeout ? settings.stopTimeout + lastWords : 0
    return Math.max(this.#options.stopTimeout ?? kill, ofBin)
  }

  /** What is certain to stop a boot in this environment. The files that may mend it are watched. */
  async check(env: LoadedEnv, signal: AbortSignal, { hasFailed = false } = {}): Promise<Problem[]> {
    if (!this.#hasConfig()) return []
    const job: Job = { kind: 'check', app: this.app, listsModules: this.#options.watch }
    // An agent's worker, like the agent, must not be started with a project's NODE_OPTIONS.
    if (!this.#isAgent) {
      job.app = createApp({ ...this.app, launch: env.values, overrides: undefined })
      job.resolved = { secrets: env.secrets }
    }
    const { result, problems, inputs } = await askWorker(job, signal)
    const { files: includes = [], entries = [] } = result?.checked ?? {}
    const enabled = entries.filter(({ state }) => state !== 'disabled')
    const hasHmr = this.#hasHmr(enabled.map(({ specifier }) => specifier))
    this.#checkedFiles = hasHmr ? includes : [...includes, ...inputs]
    const errors = problems.filter((problem) => isFatal(problem) && !this.#mayBeFalseAlarm(problem))
    if (errors.length > 0 || hasFailed) this.watcher?.addDependencies([...includes, ...inputs])
    return errors
  }

  /** The config, patch, `.env` and declaration files, whether or not they exist. */
  #configFiles(): string[] {
    const { app } = this
    const { files } = envOf(app, { readFile: readNoFile })
    const configs = this.#ignoresConfig ? [] : readOutline(treeOf(app)).documents.keys()
    return [...files, ...app.declarationFiles, ...configs]
  }

  /** Watches the plugins' files that are known before a start, unless plugin-hmr does. */
  watchPlugins({ evenWithHmr = false } = {}): void {
    if (!this.watcher) return
    const entries = this.#enabledEntries()
    const isLeftToHmr = !evenWithHmr && this.#hasHmr(entries.map(specifierOf))
    const files = (isLeftToHmr ? [] : entries).flatMap((entry) => {
      const specifier = specifierOf(entry)
      const isPath = /^\.\.?[/\\]/.test(specifier) || isAbsolute(specifier)
      return isPath ? [resolve(dirname(entry.file), specifier)] : []
    })
    this.watcher.addDependencies([...files, ...this.#checkedFiles])
  }

  /**
   * False after a named pipe, which gives its text only once. False too for the `cordis-boot run`
   * that `supervise()` starts, which would look for the user's file under another bin's name.
   */
  #readsOwnFiles(env: LoadedEnv): boolean {
    return this.#isAgent || (this.app.bin !== undefined && !env.hasPipe)
  }

  #hasHmr(specifiers: readonly string[]): boolean {
    return reloadsPlugins(specifiers, [...this.#command, ...process.execArgv])
  }

  /** A command may have builtins, packages and loaders that the check lacks. */
  #mayBeFalseAlarm({ code, entry, needsHost, needsHostLoader }: Problem): boolean {
    const isMissing = code === 'builtin-unknown' || code === 'package-missing'
    const mayNeedCommand = isMissing || needsHost === true || needsHostLoader === true
    return mayNeedCommand && this.#runningPlugins.includes(entry!)
  }

  /** A command need not have a config. One that it was started with must not go missing. */
  #hasConfig(): boolean {
    if (!this.isCommand || this.#options.config !== undefined) return true
    return !this.#ignoresConfig && (this.#runningPlugins.length > 0 || exists(this.app.config))
  }

  #enabledEntries(): OutlineEntry[] {
    const entries = this.#hasConfig() ? readOutline(treeOf(this.app)).entries : []
    return entries.filter(({ enabled }) => enabled !== false)
  }
}

/**
 * Any program can be a wrapper, so an agent's name counts wherever it stands, in shell code too.
 * Only in `node app.js ARGUMENTS`, with no `--`, is a name without a path taken for an argument.
 */
export function agentRunBy(command: readonly string[]): string | undefined {
  const [program = '', script = ''] = command
  const runsScript = parse(program).name === 'node' && OWN_SCRIPT.test(basename(script))
  const paths = command.slice(2).filter((argument) => /[/\\]/.test(argument))
  const searched = runsScript && !command.includes('--') ? [script, ...paths] : command
  const words = searched.flatMap((argument) => argument.split(/[\s"'`;&|()<>]/))
  return words.map((word) => AGENT.exec(word)?.[1]).find(Boolean)
}

function specifierOf({ options }: OutlineEntry): string {
  return String(options.name)
}

function appFor(name: string, options: SuperviseOptions): App {
  const { config, mode, timeout, stopTimeout, [EXTRAS]: { deadlines } = {} } = options
  const overrides = {
    ...options.overrides,
    ...(timeout && { CORDIS_BOOT_TIMEOUT_MS: String(timeout) }),
    ...(stopTimeout && { CORDIS_STOP_TIMEOUT_MS: String(stopTimeout) }),
  }
  const app = withReplayConfig(
    createApp({ name, config, mode, overrides, timeout, deadlines, resolveFrom: [] }),
  )
  const lastPatches = options.patches?.map((patch) => findFile(patch, ['.', dirname(app.config)]))
  return { ...app, lastPatches }
}
