// Installs a user's plugin in a new folder of its own, which the app sees only once it is linked.
// links.ts shows the layout.

import { once } from 'node:events'
import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, relative, resolve, sep } from 'node:path'
import { text } from 'node:stream/consumers'
import type { Invocation } from '../../app/invocation.ts'
import { isUnmet, versionIn } from '../../diagnose/package-facts.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { attempt } from '../../report/cause.ts'
import { listSome } from '../../report/line.ts'
import { spawnProgram } from '../../system/children.ts'
import { exists, isPresent, packageNameOf } from '../../system/folders.ts'
import { findPackage, HostPackages, manifestIn, namesIn } from '../../system/packages.ts'
import { parseJson, readStateFile } from '../../system/state.ts'
import { replaceUserFile } from '../../system/user-file.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { isRealFolder, replaceWith, setLink, targetOf } from './links.ts'
import { type Installed, listedIn, readSpec, runManager, warn } from './manager.ts'

/** In version 1, the user's folder had one package.json, and real folders in its node_modules. */
const LAYOUT_VERSION = 2

/** We choose the peers ourselves. A folder is copied, since through a link it would see no peer. */
const NPM_FLAGS = [
  '--legacy-peer-deps',
  '--install-links',
  '--no-global',
  '--no-audit',
  '--no-fund',
]

/** npm 12 reads this. It covers only the plugin that is added, with its dependencies. */
const ALLOW_SCRIPTS = 'npm_config_dangerously_allow_all_scripts'

export class UserPackages {
  readonly folder: string
  readonly #plugins: string
  readonly #command: Invocation
  readonly #host: HostPackages

  constructor(command: Invocation) {
    this.#command = command
    this.#host = new HostPackages(fallbackUrlsOf(command.app.resolveFrom))
    this.folder = dirname(command.app.userPatch!)
    this.#plugins = join(this.folder, 'plugins')
  }

  /** What `add` has installed, in either layout. Each name has its spec, with an absolute path. */
  listed(): Map<string, string> {
    // A folder that a killed `add` has left must not beat the one in use.
    const own = this.#ownFolders()
    const folders = [this, ...own, ...own.filter(({ isLinked }) => isLinked)]
    return new Map(folders.flatMap(({ folder }) => specsIn(folder)))
  }

  /** A package that the user put in node_modules by hand is taken as it lies. */
  async install(typed: string): Promise<Installed> {
    const listed = this.listed().get(typed)
    for (const name of this.#host.shared) this.#linkToHost(name, [this.#plugins, this.folder])
    const isByHand = !listed && packageNameOf(typed) === typed && exists(this.#link(typed))
    if (isByHand && (isRealFolder(this.#link(typed)) || !this.#host.find(typed)))
      return { name: typed, folder: this.folder, oldVersion: '' }

    const { spec, path, npmFlags } = readSpec(typed, this.#command, listed)
    mkdirSync(this.#plugins, { recursive: true })
    const [stem] = /\w[\w-]{0,40}|$/.exec(basename(path ?? typed))!
    const folder = mkdtempSync(join(this.#plugins, `${stem}-`))
    const manifest = { private: true, cordisBoot: { version: LAYOUT_VERSION } }
    const command = ['npm', 'add', ...NPM_FLAGS, ...npmFlags, '--prefix', folder]
    const add = (...args: string[]): Promise<void> =>
      runManager([...command, ...args], folder, this.#command)
    try {
      writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest))
      await add('--save', spec)
      const [name] = listedIn(folder).keys()
      if (!name) throw new NotSaved('npm installed nothing')
      if (this.#host.shared.includes(name)) throw new NotSaved(`${name} comes with the app`)
      // Peers may have peers. Each run names them all, since npm removes what is not listed.
      const peers = new Map<string, string>()
      while (this.#sharePeers(folder, peers))
        await add('--no-save', ...[...peers].map(([peer, range]) => `${peer}@${range}`))
      const version = versionIn(join(folder, 'node_modules', name))
      const unmet = [...this.#usersOf(name)].find(([, range]) => isUnmet(range, version))
      if (unmet) throw new NotSaved(`${unmet[0]} needs ${name} ${unmet[1]}`)
      await this.#warnOfSkippedScripts(folder)
      const oldVersion = exists(this.#link(name)) ? (versionIn(this.#link(name)) ?? '') : undefined
      const switchTo = (): void => this.#switchTo(name, folder)
      return { name, folder, oldVersion, switchTo, finish: () => this.#deleteUnused(name) }
    } catch (error) {
      deleteFolder(folder)
      throw error
    }
  }

  /** An npm that skips no script lacks the command that lists them. */
  async #warnOfSkippedScripts(folder: string): Promise<void> {
    const lock = readStateFile(join(folder, 'node_modules', '.package-lock.json'), Infinity)
    const env = { ...this.#command.app.launch }
    if (!lock.includes('"hasInstallScript"') || env[ALLOW_SCRIPTS]) return
    const command = ['npm', 'install-scripts', 'ls', '--json', '--prefix', folder]
    const child = spawnProgram(command, { env, stdio: ['ignore', 'pipe', 'ignore'] })
    const [output] = await Promise.all([text(child.stdout!), once(child, 'close')])
    const names = Object(parseJson(output)).allowScripts?.map(({ name }: Installed) => name)
    if (!names?.length) return
    const remedy = `to allow that, add the plugin again with the variable ${ALLOW_SCRIPTS}=true`
    warn(this.#command, `npm skipped the install script of ${listSome(names)}; ${remedy}`)
  }

  #switchTo(name: string, folder: string): void {
    const [link, modules] = [this.#link(name), join(folder, 'node_modules')]
    try {
      // Relative, so that the user's folder can be moved.
      setLink(link, relative(dirname(link), join(modules, name)))
      this.#list(name, undefined)
    } catch {
      // On a file system with no links, it becomes a real folder that holds its dependencies.
      for (const other of namesIn(modules).filter((one) => one !== name))
        replaceWith(join(modules, name, 'node_modules', other), (next) =>
          renameSync(join(modules, other), next),
        )
      replaceWith(link, (next) => renameSync(join(modules, name), next))
      this.#list(name, specsIn(folder)[0]![1])
    }
  }

  /** Gives a note for the user if it must stay. */
  remove(name: string): string | undefined {
    const [user] = this.#usersOf(name).keys()
    if (user) return `${name} stays installed, since ${user} needs it`
    rmSync(this.#link(name), { recursive: true, force: true })
    this.#list(name, undefined)
    this.#deleteUnused(name)
  }

  /** Deletes the folders of `name` that are not linked, and what a killed command has left. */
  #deleteUnused(name: string): void {
    for (const { folder, plugin = name, isLinked } of this.#ownFolders()) {
      // The folder of a plugin that has lost its link is the only record of where it came from.
      if (!isLinked && (plugin === name || exists(this.#link(plugin)))) deleteFolder(folder)
    }
  }

  /**
   * Gives the packages in `folder` the host's copy of each shared package, and of each peer that
   * is in range. Adds the peers that are still lacking to `peers`, and says if there were any.
   */
  #sharePeers(folder: string, peers: Map<string, string>): boolean {
    const { shared } = this.#host
    const packagesIn = (parent: string): string[] => {
      const modules = join(parent, 'node_modules')
      for (const name of shared) rmSync(join(modules, name), { recursive: true, force: true })
      const found = namesIn(modules).map((name) => join(modules, name))
      return found.filter(isRealFolder).flatMap((one) => [one, ...packagesIn(one)])
    }
    const known = peers.size
    for (const one of packagesIn(folder)) {
      const { peerDependencies, peerDependenciesMeta } = Object(manifestIn(one).data)
      for (const [name, range] of Object.entries<string>({ ...peerDependencies })) {
        if (packageNameOf(name) !== name || shared.includes(name) || peers.has(name)) continue
        const fits = (copy?: string): boolean => !!copy && !isUnmet(range, versionIn(copy))
        const ofHost = this.#host.find(name)
        if (fits(ofHost)) this.#linkToHost(name, [this.#plugins])
        const copy = findPackage(name, [one])
        const canDoWithout = peerDependenciesMeta?.[name]?.optional && !copy && !ofHost
        if (!fits(copy) && !canDoWithout) peers.set(name, range)
      }
    }
    return peers.size > known
  }

  /** If no link can be made, a peer is installed instead, and the check finds a missing cordis. */
  #linkToHost(name: string, folders: readonly string[]): void {
    for (const link of folders.map((folder) => join(folder, 'node_modules', name)))
      if (!isPresent(link)) attempt(() => setLink(link, this.#host.find(name)!))
  }

  /** The user's other packages that import this copy of `name`, with the range that each asks for. */
  #usersOf(name: string): Map<string, string> {
    const users = new Map<string, string>()
    const copy = attempt(() => realpathSync(this.#link(name)))
    for (const other of namesIn(join(this.folder, 'node_modules'))) {
      const { dependencies, peerDependencies } = Object(manifestIn(this.#link(other)).data)
      const range: string | undefined = peerDependencies?.[name] ?? dependencies?.[name]
      const found = range && findPackage(name, [realpathSync(this.#link(other))])
      if (found && realpathSync(found) === copy) users.set(other, range)
    }
    return users
  }

  /** The user's own package.json lists the real folders. The change is made even if this fails. */
  #list(name: string, spec: string | undefined): void {
    const data = Object(manifestIn(this.folder).data)
    if (data.dependencies?.[name] === spec) return
    data.dependencies = { ...data.dependencies, [name]: spec }
    const manifest = `${JSON.stringify(data, undefined, 2)}\n`
    attempt(() => replaceUserFile(join(this.folder, 'package.json'), manifest))
  }

  /** The user may keep files of their own in `plugins`. */
  #ownFolders(): { folder: string; plugin?: string; isLinked?: boolean }[] {
    return namesIn(this.#plugins).flatMap((name) => {
      const folder = join(this.#plugins, name)
      if (Object(manifestIn(folder).data).cordisBoot?.version !== LAYOUT_VERSION) return []
      const [plugin] = listedIn(folder).keys()
      const target = plugin && targetOf(this.#link(plugin))
      return { folder, plugin, isLinked: target?.startsWith(folder + sep) }
    })
  }

  #link(name: string): string {
    return join(this.folder, 'node_modules', name)
  }
}

/** What the package.json in `folder` asks for, with each path made absolute. */
function specsIn(folder: string): [name: string, spec: string][] {
  return [...listedIn(folder)].map(([name, spec]) => [
    name,
    spec.replace(/(?<=^file:).*/, (path) => resolve(folder, path)),
  ])
}

/** Its package.json goes last, so that a later command knows the folder and can finish the job. */
function deleteFolder(folder: string): void {
  for (const path of [join(folder, 'node_modules'), folder])
    attempt(() => rmSync(path, { recursive: true, force: true }))
}
