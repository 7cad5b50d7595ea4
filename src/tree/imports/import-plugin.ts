// Imports the plugin that an entry names, or says why there is none. It starts nothing.

import { fileURLToPath, pathToFileURL } from 'node:url'
import type { Plugin } from 'cordis'
import { GROUP_NAMES, INCLUDE_NAMES } from '../../config/entry.ts'
import { folderUrl } from '../../config/path.ts'
import type { EntryPlace } from '../../config/place.ts'
import { runningBin } from '../../system/processes.ts'
import { now } from '../../system/wait.ts'
import { extendsCordis3Service } from '../cordis/internals.ts'
import type { ImportQueue, ImportSpan } from './import-queue.ts'
import { resolveSpecifier } from './resolve.ts'

/** Why an import gave no plugin. */
export type ImportFault =
  | { kind: 'unknown-builtin'; known: string[] }
  | { kind: 'package-missing'; baseUrl: string; isBuiltin: boolean }
  | { kind: 'no-plugin'; text: string; hint: string }
  /** `importer` is our own file, which Node's message may name. */
  | { kind: 'threw'; thrown: unknown; importer: string }

export interface ImportWarnings {
  /** A named export that the module's default export hides from the loader. */
  hiddenExport?: string
  isCordis3Service?: boolean
}

export interface Imported extends ImportWarnings {
  specifier: string
  url?: string
  /** Either `plugin` or `fault` is set. */
  plugin?: Plugin
  fault?: ImportFault
  /** Set only if the imports are timed. */
  span?: Required<ImportSpan>
}

export interface PluginSources {
  /** By name, without the `cordis:` prefix. */
  builtins: Record<string, unknown>
  /** File URLs to resolve packages from when the config's folder lacks them. */
  fallbackUrls: readonly string[]
  load?: (url: string) => Promise<unknown>
  /** Told the module's URL before it is imported. */
  onResolved?: (url: string) => void
  /** Shared by the imports of one tree. */
  queue: ImportQueue
}

export const INSPECT = 'cordis:inspect'

/** Where else packages are looked for: the caller's places, the running bin, and this package. */
export function fallbackUrlsOf(
  resolveFrom: string | URL | readonly (string | URL)[] = [],
): string[] {
  const places = [...[resolveFrom].flat().map(String), ...runningBin(), import.meta.url]
  return places.map((from) => (from.startsWith('file:') ? from : pathToFileURL(from).href))
}

/** Never rejects: a failure is the result's `fault`. */
export async function importPlugin(
  specifier: string,
  baseUrl: string,
  { builtins, fallbackUrls, queue, onResolved, load }: PluginSources,
  { plugin, packageFolder }: Pick<EntryPlace, 'plugin' | 'packageFolder'> = {},
): Promise<Imported> {
  // The official include and group packages stand for our builtins.
  const name =
    [INCLUDE_NAMES, GROUP_NAMES].find((names) => names.includes(specifier))?.[0] ?? specifier
  const builtin = name.startsWith('cordis:') ? name.slice('cordis:'.length) : undefined
  let url: string | undefined
  const span = { began: now(), ended: now() }

  async function find(): Promise<Pick<Imported, 'plugin' | 'fault'>> {
    if (plugin) return pickPlugin(plugin)
    if (builtin !== undefined && builtin in builtins) return pickPlugin(await builtins[builtin])
    // Imported by the package's name, since tree/ may not import tools/. A bundler follows it too.
    if (name === INSPECT) {
      url = resolveSpecifier('cordis-boot/inspect', import.meta.url, [])
      return pickPlugin(await queue.run(() => import('cordis-boot/inspect' as string), span))
    }
    if (builtin !== undefined) {
      const known = [...Object.keys(builtins).map((key) => `cordis:${key}`), INSPECT]
      return { fault: { kind: 'unknown-builtin', known } }
    }
    // A package that a layer names is looked for in that layer's folder first.
    const first = packageFolder ? folderUrl(packageFolder) : baseUrl
    url = resolveSpecifier(name, first, [baseUrl, ...fallbackUrls])
    if (!url) return { fault: { kind: 'package-missing', baseUrl, isBuiltin: name in builtins } }
    onResolved?.(url)
    return pickPlugin(await queue.run(() => load?.(url!) ?? import(/* @vite-ignore */ url!), span))
  }

  const found = await find().catch((thrown: unknown): Pick<Imported, 'fault'> => ({
    fault: { kind: 'threw', thrown, importer: fileURLToPath(import.meta.url) },
  }))
  return { ...found, specifier, url, span: queue.isTimed ? span : undefined }
}

/** Chooses among a module's exports as the loader does. */
function pickPlugin(module: unknown): Omit<Imported, 'specifier'> {
  const exports = Object(module)
  const outer = Object(exports.default ?? exports)
  const plugin = Object(outer.__esModule ? (outer.default ?? outer) : outer)
  const refuse = (text: string, hint: string): Pick<Imported, 'fault'> => ({
    fault: { kind: 'no-plugin', text, hint },
  })
  if (typeof plugin !== 'function' && typeof plugin.apply !== 'function') {
    const hint =
      typeof exports.apply === 'function'
        ? 'remove the default export, which hides "apply"'
        : 'export a function named "apply", or a default function or class'
    return refuse('exports no plugin', hint)
  }
  if (plugin.inject && Object(plugin.inject) !== plugin.inject)
    return refuse('exports an "inject" that is not a list', 'write it as ["name"]')
  if (plugin.Config && typeof plugin.Config['~standard']?.validate !== 'function') {
    const hint = 'make it with a library such as zod, or rename it'
    return refuse('exports a "Config" that is not a Standard Schema', hint)
  }
  const isHidden = (key: string): boolean => exports[key] !== undefined && plugin[key] === undefined
  const hiddenExport = ['inject', 'Config'].find(isHidden)
  return { plugin, hiddenExport, isCordis3Service: extendsCordis3Service(plugin) }
}
