import { existsSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { readOutline } from '../../config/outline.ts'
import { launchConfigPath } from '../../config/path.ts'
import { launchEnvironment } from '../../env/apply.ts'
import { gatherEnv } from '../../env/gather.ts'
import { declarationPaths } from '../../env/import-declarations.ts'
import { fingerprint } from '../../files/folders.ts'
import { isFatal, type Problem } from '../../report/problem.ts'
import type { EnvRequest } from './child-env.ts'
import type { ConfigVerdict } from './probe-answer.ts'
import { nodeArguments, probe } from './probe.ts'
import type { EnvReading } from './read-env.ts'
import type { SuperviseOptions } from './supervise.ts'

/** A folder of that name is no agent. */
const AGENT_BIN = /\bcordis-(?:stdio|acp)-agent\b(?![\w.-]*[/\\])/

/** What is supervised: its command, its files, and whether its config would boot. */
export class App {
  readonly command: readonly string[]
  readonly request: EnvRequest
  /** An agent is started in repositories that nobody has vetted, so it alone decides what to take from one. */
  readonly isAgent: boolean
  readonly isCommand: boolean
  private readonly timeout: number | undefined
  /** A command need not have a config. */
  private hasConfig: boolean
  /** Files that the config names through an expression, which only a check can run. */
  private includes: readonly string[] = []
  private running = new Set<unknown>()

  constructor(binName: string, { command, config, mode, overrides, timeout }: SuperviseOptions) {
    const launch = launchEnvironment()
    const agent = AGENT_BIN.exec(command?.join(' ') ?? '')?.[0]
    const path = launchConfigPath(config ?? 'cordis.yml', overrides?.CORDIS_SNAPSHOT ?? launch.CORDIS_SNAPSHOT)
    this.isCommand = command !== undefined
    this.isAgent = agent !== undefined
    this.hasConfig = !command || config !== undefined
    this.timeout = timeout
    this.command = command ?? [process.execPath, ...nodeArguments('bins/cordis-boot.js'), 'run', path, ...timeout ? [`--timeout=${timeout}`] : []]
    this.request = {
      binName: agent ?? binName,
      config: agent && !this.hasConfig ? undefined : path,
      mode,
      overrides: command && timeout ? { ...overrides, CORDIS_BOOT_TIMEOUT_MS: String(timeout) } : overrides,
      launch,
      // That `env` has run well does not mean that the app's migrations have.
      stateSubfolder: command && `command-${fingerprint(command.join('\0'))}`,
    }
  }

  /** Every file whose change calls for a restart, whether or not it exists. */
  files(): string[] {
    const { config } = this.request
    const { files } = gatherEnv({ ...this.request, readFile: () => ({ failure: 'missing', reason: 'is not read' }) })
    return [...files, ...config ? [...declarationPaths(config), ...readOutline(config).documents.keys(), ...this.includes] : []]
  }

  /** The plugins that are files of the project. */
  pluginFiles(): string[] {
    return this.entries().flatMap(({ name, file }) => /^\.\.?[/\\]/.test(name) ? [resolve(dirname(file), name)] : [])
  }

  /** Call as the app starts. */
  noteStart(): void {
    if (this.isCommand) this.running = new Set(this.entries().map(({ name }) => name))
  }

  /** What is certain to stop a boot in this environment. */
  async check({ values, secrets, timeout }: EnvReading, signal: AbortSignal): Promise<Problem[]> {
    const config = this.config()
    if (!config) return []
    const request = { job: 'config', binName: this.request.binName, config, secrets, timeout: this.timeout ?? timeout } as const
    const { answer, problems = answer!.problems } = await probe<ConfigVerdict>(request, values, signal)
    this.includes = answer?.files ?? this.includes
    return problems.filter((problem) => isFatal(problem) && !this.knowsBetter(problem))
  }

  /** Another bin may have builtins, packages and loaders that the check lacks. It has shown that for what it runs now. */
  private knowsBetter({ code, entry, hint }: Problem): boolean {
    return this.running.has(entry) && (code === 'builtin-unknown' || code === 'package-missing' || Boolean(hint?.includes('--import tsx')))
  }

  private config(): string | undefined {
    const { config } = this.request
    this.hasConfig ||= config !== undefined && existsSync(config)
    return this.hasConfig ? config : undefined
  }

  private entries(): { name: string; file: string }[] {
    const config = this.config()
    return config ? readOutline(config).entries.map(({ options, file }) => ({ name: String(options.name), file })) : []
  }
}
