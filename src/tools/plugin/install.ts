// The packages of an app's user, or of a project. A package manager installs them.

import { once } from 'node:events'
import {
  cpSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import type { App } from '../../app/app.ts'
import { findPackage, packageNameOf } from '../../config/path.ts'
import { Packages, SHARED_PACKAGES } from '../../diagnose/package-facts.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { attempt, describeCause } from '../../report/cause.ts'
import { exists, expandHome } from '../../system/folders.ts'
import {
  type Manifest,
  type PackageManager,
  packageManagerOf,
  readManifest,
} from '../../system/packages.ts'
import { spawnProgram } from '../../system/spawn.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { projectManifest } from '../inspect/tiers/project.ts'

/** The folder is npm's in all else, so this is the version of what we expect in it. */
const USER_MANIFEST = { private: true, cordisBoot: { version: 1 } }

const RECORDS = [
  'package.json',
  'package-lock.json',
  'pnpm-lock.yaml',
  'yarn.lock',
  'bun.lock',
  'bun.lockb',
]

/**
 * A peer must be the bin's own copy, so npm is kept from installing one. A folder is copied, since
 * through a link it would see no peer.
 */
const USER_FLAGS = [
  '--legacy-peer-deps',
  '--install-links',
  '--no-global',
  '--no-audit',
  '--no-fund',
  '--save',
]

export class Installation {
  readonly folder: string
  readonly #app: App
  readonly #manager: PackageManager
  readonly #signal: AbortSignal
  /** What `undo` brings back. Set by the first change. */
  #records?: Map<string, Buffer | undefined>

  constructor(app: App, signal: AbortSignal) {
    this.#app = app
    this.#signal = signal
    this.folder = dirname(app.userPatch ?? projectManifest(app.config) ?? app.config)
    this.#manager = app.userPatch ? 'npm' : packageManagerOf(this.folder)
  }

  /** What the package.json asks for, by name. */
  listed(): Map<string, string> {
    const manifest = this.#manifestOf(this.folder)
    return new Map(
      ['dependencies', 'devDependencies'].flatMap((key) =>
        manifest.keys(key).map((name) => [name, String(manifest.fact(key, name)?.value)] as const),
      ),
    )
  }

  /** Gives the package's name. */
  async add(typed: string): Promise<string> {
    const before = this.listed()
    const spec = this.#fromHere(typed)
    const local =
      spec !== typed || exists(spec) ? this.#manifestOf(spec).fact('name')?.value : undefined
    this.#keepRecords()
    // npm takes a folder of the same version to be unchanged.
    if (local && this.#app.userPatch && packageNameOf(local) === local)
      rmSync(this.#modules(local), { recursive: true, force: true })
    // A name that is listed means that package, wherever it came from.
    await (before.has(spec) ? this.#run('install', []) : this.#run('add', [spec]))
    const after = [...this.listed()]
    const [name] =
      after.find(([one, wanted]) => before.get(one) !== wanted) ??
      after.find(([one]) => one === (local ?? packageNameOf(spec.replace(/(?<=.)@.*/, '')))) ??
      after.find(([, wanted]) => wanted.endsWith(basename(spec))) ??
      []
    if (!name)
      throw new NotSaved(`${this.#manager} did not list it in ${join(this.folder, 'package.json')}`)
    const lacking = this.#app.userPatch ? this.#lackingPeers() : []
    if (lacking.length > 0) await this.#run('add', lacking)
    return name
  }

  async remove(name: string): Promise<void> {
    await this.#run('remove', [name])
  }

  /** Brings back the packages as they were before the first `add`. */
  async undo(): Promise<void> {
    if (!this.#records) return
    for (const [file, bytes] of this.#records) if (bytes) writeFileSync(file, bytes)
    if (this.#app.userPatch) {
      rmSync(this.#modules(), { recursive: true, force: true })
      if (exists(this.#backup())) renameSync(this.#backup(), this.#modules())
    } else {
      if (!this.#records.get(join(this.folder, 'package.json')))
        writeFileSync(join(this.folder, 'package.json'), '{}')
      await this.#run('install', [])
    }
    for (const [file, bytes] of this.#records) if (!bytes) rmSync(file, { force: true })
  }

  /** Call when there is nothing more to undo. */
  finish(): void {
    rmSync(this.#backup(), { recursive: true, force: true })
  }

  #keepRecords(): void {
    const files = RECORDS.map((name) => join(this.folder, name))
    this.#records = new Map(files.map((file) => [file, attempt(() => readFileSync(file))]))
    // Without it, npm would install in a project further up.
    if (!exists(files[0]!))
      writeFileSync(
        files[0]!,
        `${JSON.stringify(this.#app.userPatch ? USER_MANIFEST : {}, undefined, 2)}\n`,
      )
    // A copy, since what an upgrade replaces may have come from a file that is gone.
    this.finish()
    if (this.#app.userPatch && exists(this.#modules()))
      cpSync(this.#modules(), this.#backup(), { recursive: true, verbatimSymlinks: true })
  }

  async #run(action: 'add' | 'remove' | 'install', specs: readonly string[]): Promise<void> {
    const { userPatch, launch } = this.#app
    const flags = userPatch ? [...USER_FLAGS, '--prefix', this.folder] : []
    const command = [this.#manager, action, ...flags, ...specs]
    // npm would take the links for strays, or follow them into the bin's own packages.
    if (userPatch) for (const link of this.#hostLinks()) unlinkSync(link)
    // Its progress goes to stderr, which leaves stdout for the result.
    const child = spawnProgram(command, {
      cwd: this.folder,
      env: { ...launch },
      stdio: [0, 2, 2],
      signal: this.#signal,
    })
    const [status] = await once(child, 'close').catch((cause: unknown) => [describeCause(cause)])
    if (userPatch) this.#linkPeers()
    if (status !== 0)
      throw new NotSaved(
        `"${this.#manager} ${action}" ${typeof status === 'string' ? `could not be run: ${status}` : 'failed'}`,
      )
  }

  #linkPeers(): void {
    const host = new Packages(fallbackUrlsOf(this.#app.resolveFrom))
    const link = (name: string): void => {
      const target = !exists(this.#modules(name)) && host.ofHost(name)
      if (!target) return
      mkdirSync(dirname(this.#modules(name)), { recursive: true })
      symlinkSync(target, this.#modules(name), 'junction')
    }
    for (const { name } of this.#peers()) link(name)
    // A plugin may forget to name these. Most do not need them, and some file systems have no links.
    for (const name of SHARED_PACKAGES) attempt(() => link(name))
  }

  #hostLinks(): string[] {
    const listed = this.listed()
    return this.#installed()
      .filter((name) => !listed.has(name))
      .map((name) => this.#modules(name))
      .filter((folder) => lstatSync(folder).isSymbolicLink())
  }

  #lackingPeers(): string[] {
    return this.#peers()
      .filter(({ name, isOptional }) => !isOptional && !findPackage(name, [this.folder]))
      .map(({ name, range }) => `${name}@${range}`)
  }

  #peers(): { name: string; range: string; isOptional: boolean }[] {
    const links = this.#hostLinks()
    const folders = this.#installed().map((name) => this.#modules(name))
    return folders
      .filter((folder) => !links.includes(folder))
      .map((folder) => this.#manifestOf(folder))
      .flatMap((manifest) =>
        manifest
          .keys('peerDependencies')
          .filter((name) => packageNameOf(name) === name)
          .map((name) => ({
            name,
            range: String(manifest.fact('peerDependencies', name)?.value),
            isOptional: Object(manifest.data).peerDependenciesMeta?.[name]?.optional === true,
          })),
      )
  }

  #installed(): string[] {
    const namesIn = (scope = ''): string[] => attempt(() => readdirSync(this.#modules(scope))) ?? []
    return namesIn().flatMap((name) =>
      name.startsWith('@')
        ? namesIn(name).map((inner) => `${name}/${inner}`)
        : name.startsWith('.')
          ? []
          : [name],
    )
  }

  /** The package manager runs in another folder, so a path is made absolute. */
  #fromHere(spec: string): string {
    const isPath =
      /^(?:\.|~[/\\]|file:(?!\/\/))/.test(spec) ||
      (/[/\\]|\.(?:tgz|tar|tar\.gz)$/.test(spec) && exists(resolve(spec)))
    return isPath ? resolve(expandHome(spec.replace(/^file:/, ''), this.#app.launch)) : spec
  }

  #manifestOf(folder: string): Manifest {
    return readManifest(join(folder, 'package.json'))
  }

  #modules(name = ''): string {
    return join(this.folder, 'node_modules', name)
  }

  #backup(): string {
    return join(this.folder, '.node_modules-before')
  }
}
