// Runs a package manager, and installs in a project, whose node_modules is that manager's own.

import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path'
import validRange from 'semver/ranges/valid.js'
import type { Invocation } from '../../app/invocation.ts'
import { versionIn } from '../../diagnose/package-facts.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { describeCause } from '../../report/cause.ts'
import { spawnProgram } from '../../system/children.ts'
import { exists, expandHome, packageNameOf } from '../../system/folders.ts'
import { findPackage, HostPackages, manifestIn, packageManagerOf } from '../../system/packages.ts'
import { readStateFile } from '../../system/state.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { projectManifest } from '../inspect/tiers/project.ts'

/** A package that `add` has installed. */
export interface Installed {
  name: string
  /** The folder whose node_modules has it. */
  folder: string
  /** The version of the copy that the app had, if it had one. It is empty if that names none. */
  oldVersion?: string
  /** Makes it the copy that the app uses, if it is not that yet. */
  switchTo?: () => void
  /** Runs last, whether or not the change was saved. */
  finish?: (isSaved: boolean) => void
}

/** Its output goes to stderr, which leaves stdout for the result. */
export async function runManager(
  command: string[],
  cwd: string,
  { app, exit }: Invocation,
): Promise<void> {
  const env = { ...app.launch }
  const child = spawnProgram(command, { cwd, env, stdio: [0, 2, 2], signal: exit.leaving })
  const [status] = await once(child, 'close').catch((cause: unknown) => [describeCause(cause)])
  const outcome = typeof status === 'string' ? `could not be run: ${status}` : 'failed'
  if (status !== 0) throw new NotSaved(`"${command[0]} ${command[1]}" ${outcome}`)
}

export function warn({ exit }: Invocation, text: string): void {
  exit.reporter.line(`warning: ${text}`, { severity: 'warning' })
}

/** What the package.json in `folder` asks for, by name. */
export function listedIn(folder: string): Map<string, string> {
  const { dependencies, devDependencies } = Object(manifestIn(folder).data)
  return new Map(Object.entries({ ...devDependencies, ...dependencies }))
}

/**
 * What to ask the package manager for. `path` is absolute, and is there for a folder or a tarball.
 * A name that is `listed` means that package, even if it came from no registry.
 */
export function readSpec(
  typed: string,
  { app }: Invocation,
  listed = '*',
): { spec: string; path?: string; npmFlags: string[] } {
  const isPath =
    /^(?:\.|~[/\\]|file:(?!\/\/))/.test(typed) ||
    (/[/\\]|\.(?:tgz|tar|tar\.gz)$/.test(typed) && exists(resolve(typed)))
  const path = isPath ? resolve(expandHome(typed.replace(/^file:/, ''), app.launch)) : undefined
  const spec = path ?? (validRange(listed) === null ? `${typed}@${listed}` : typed)
  // npm 12 refuses a git or a tarball URL without these. They allow only the one that was typed.
  const mayBeUrl = !path && /:|^[^@.].*\//.test(spec.replace(/@(?:file|npm):.*/, ''))
  return { spec, path, npmFlags: mayBeUrl ? ['--allow-git=root', '--allow-remote=root'] : [] }
}

export class ProjectPackages {
  readonly folder: string
  readonly #command: Invocation

  constructor(command: Invocation) {
    this.#command = command
    this.folder = dirname(projectManifest(command.app.config) ?? command.app.config)
  }

  /** Without cordis and its like, which the app needs even if no entry names them. */
  listed(): Map<string, string> {
    const { shared } = new HostPackages(fallbackUrlsOf(this.#command.app.resolveFrom))
    return new Map([...listedIn(this.folder)].filter(([name]) => !shared.includes(name)))
  }

  async install(typed: string): Promise<Installed> {
    const { folder } = this
    const manager = packageManagerOf(folder)
    const before = listedIn(folder)
    const versions = new Map(
      [...before.keys()].map((one) => [one, versionIn(findPackage(one, [folder]))]),
    )
    let { spec, path, npmFlags } = readSpec(typed, this.#command, before.get(typed))
    // Some managers write the path as they get it, and the file is committed.
    if (path && !isAbsolute(typed.replace(/^file:/, ''))) {
      const fromProject = relative(folder, path).replaceAll(sep, '/')
      spec = `${typed.startsWith('file:') ? 'file:' : ''}${fromProject.replace(/^(?!\.\.\/)/, './')}`
    }
    // Without it, the manager would install in a project further up.
    if (!exists(join(folder, 'package.json'))) writeFileSync(join(folder, 'package.json'), '{}\n')
    const isYarn1Root =
      manifestIn(folder).keys('workspaces').length > 0 &&
      readStateFile(join(folder, 'yarn.lock'), Infinity).includes('# yarn lockfile v1')
    const flags = {
      npm: npmFlags,
      pnpm: ['--ignore-workspace-root-check'],
      yarn: isYarn1Root ? ['-W'] : [],
      bun: [],
    }
    await runManager([manager, 'add', ...flags[manager], spec], folder, this.#command)

    const after = [...listedIn(folder)]
    const expected = path
      ? manifestIn(path).fact('name')?.value
      : packageNameOf(spec.replace(/(?<=.)@.*/, ''))
    const [name] =
      after.find(([one, wanted]) => before.get(one) !== wanted) ??
      after.find(([one]) => one === expected) ??
      after.find(([, wanted]) => wanted.endsWith(basename(spec))) ??
      []
    if (!name) throw new NotSaved(`${manager} did not list it in ${join(folder, 'package.json')}`)
    const oldVersion = versions.get(name)
    const leftover = oldVersion
      ? `${name} stays as ${manager} installed it; the version before was ${oldVersion}`
      : this.remove(name)
    const finish = (isSaved: boolean): void => void (isSaved || warn(this.#command, leftover))
    return { name, folder, oldVersion, finish }
  }

  /** The project's own code may import it, so this only says how. */
  remove(name: string): string {
    return `${name} stays installed; to uninstall it, run "${packageManagerOf(this.folder)} remove ${name}"`
  }
}
