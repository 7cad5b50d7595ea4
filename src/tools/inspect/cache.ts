import { dirname, join } from 'node:path'
import { inspect } from 'node:util'
import { version as tool } from '../../../package.json'
import { type App, treeOf } from '../../app/app.ts'
import { declaringFilesOf } from '../../app/declarations.ts'
import { modePatchOf } from '../../config/path.ts'
import { describeCause } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { isPresent } from '../../system/folders.ts'
import { fingerprint } from '../../system/hash.ts'
import { parseJson, readStateFile, stampOf, writeFileAtomically } from '../../system/state.ts'
import { type Snapshot, type Source, type Tier, unavailable } from './snapshot.ts'
import { projectManifest } from './tiers/project.ts'

const FORMAT_VERSION = 1
const MAX_BYTES = 32 << 20
/** An install changes one of these, which saves stamping every file in node_modules. */
const INSTALL_FILES = [
  'package.json',
  'package-lock.json',
  'pnpm-lock.yaml',
  'yarn.lock',
  'node_modules/.package-lock.json',
]

type CachedName = 'config' | 'declarations' | 'plugins' | 'lastBoot'

interface Stored {
  /** What the value depends on, other than files. */
  key: string
  stamps: [file: string, stamp: string][]
  source: Source
  value: never
}

export function cacheFile(stateDir: string, name: CachedName): string {
  return join(stateDir, 'cache', `${name}.json`)
}

/** One file for each tier, with the stamps of the files that it was worked out from. */
export class Cache {
  /** Why a write failed, reported once. */
  problem?: Problem
  /** The command that fills it. */
  readonly checkCommand: string
  /** Each file is stamped once, since the tiers share most of their inputs. */
  readonly #stamps = new Map<string, string>()
  readonly #app: App
  readonly #stateDir: string
  readonly #readsBeganAt: number | undefined

  /** `readsBeganAt` is when the worker was started. Without it, nothing is written. */
  constructor(app: App, stateDir: string, readsBeganAt?: number) {
    this.checkCommand = `${app.bin ? app.name : 'cordis-boot'} check`
    this.#app = app
    this.#stateDir = stateDir
    this.#readsBeganAt = readsBeganAt
  }

  read<Name extends CachedName>(name: Name): Snapshot[Name] {
    const remedy = `run "${this.checkCommand}${name === 'lastBoot' ? ' --boot' : ''}"`
    const stored = readStored(cacheFile(this.#stateDir, name))
    if (stored?.key !== keyOf(this.#app, name)) return unavailable(`not cached; ${remedy}`)
    for (const [file, stamp] of stored.stamps) {
      if (!this.#stamps.has(file)) this.#stamps.set(file, stampOf(file))
      if (this.#stamps.get(file) !== stamp)
        return unavailable(`${displayPath(file)} has changed; ${remedy}`)
    }
    return { status: 'cached', source: stored.source, value: stored.value }
  }

  /** The cache keeps a problem's code and place, and none of its text. */
  problemsIn(plugins: Snapshot['plugins']): Problem[] {
    return (plugins.value?.entries ?? []).flatMap(({ specifier, source, problem }) => {
      if (!problem) return []
      const message = `${specifier} had the problem ${problem.code} at the last check`
      const hint = `run "${this.checkCommand}" for the details`
      return { ...problem, message, hint, position: source, entry: specifier }
    })
  }

  write(name: CachedName, tier: Tier<unknown>, inputs: readonly string[]): void {
    if (this.#readsBeganAt === undefined) return
    const root = dirname(projectManifest(this.#app.config) ?? this.#app.config)
    const installFiles = name === 'config' ? [] : INSTALL_FILES.map((file) => join(root, file))
    const files = new Set([...inputs, ...installFiles])
    const stamps = [...files].map((file) => [file, stampOf(file, this.#readsBeganAt)])
    const content = { key: keyOf(this.#app, name), stamps, ...tier, status: undefined }
    const { length } = JSON.stringify(content)
    const text = JSON.stringify({ version: FORMAT_VERSION, tool, length, content })
    try {
      writeFileAtomically(cacheFile(this.#stateDir, name), `${text}\n`)
    } catch (cause) {
      this.problem ??= problem('cache-not-written', {
        message: `the cache was not written: ${describeCause(cause)}`,
        hint: 'set CORDIS_STATE_DIR to a writable folder',
      })
    }
  }
}

/** A damaged file is a miss, and so is another version's. The length is checked, as a hash is slow. */
function readStored(file: string): Stored | undefined {
  const stored = Object(parseJson(readStateFile(file, MAX_BYTES)))
  const isOurs = stored.version === FORMAT_VERSION && stored.tool === tool
  return isOurs && stored.length === JSON.stringify(stored.content)?.length
    ? stored.content
    : undefined
}

/** What a tier depends on, other than the text of its files. */
function keyOf(app: App, name: CachedName): string {
  // The declarations depend on which bundles have any.
  if (name === 'declarations')
    return declaringFilesOf(app)
      .filter((file) => !app.declarationFiles.includes(file))
      .join()
  let { mode = '' } = name === 'config' ? treeOf(app) : app.settings
  // The config as written depends on the mode only if that has a patch file.
  if (name === 'config' && mode && !isPresent(modePatchOf(app.config, mode))) mode = ''
  const { patches, userPatch, commandPatches, lastPatches } = app
  const layers = [patches, userPatch, commandPatches, lastPatches].flat().filter(Boolean)
  return layers.length === 0 ? mode : `${mode} ${fingerprint(inspect(layers, { depth: null }))}`
}
