import { realpathSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { GROUP_NAMES, INCLUDE_NAMES } from '../config/entry.ts'
import { didYouMean, nearest } from '../report/suggest.ts'
import type { Failure } from './failure.ts'
import { importFailure, packageMissing } from './import-failure.ts'
import { resolveSpecifier } from './resolve.ts'

export type Imported = { plugin: object; url?: string; warning?: Failure } | { failure: Failure; url?: string }

export interface PluginSources {
  /** By name, without the `cordis:` prefix. */
  builtins: Record<string, unknown>
  /** File URLs to resolve packages from when the config's folder lacks them. */
  installs: readonly string[]
}

/** Builtins that load only when a config names them, from this package's own exports. */
const LAZY_BUILTINS = new Map([['cordis:inspect', 'cordis-boot/inspect']])

/** The places that the caller names, then the running bin, then this package. */
export function installsOf(resolveFrom: readonly (string | URL)[] = []): string[] {
  const named = resolveFrom.map((from) => String(from).startsWith('file:') ? String(from) : pathToFileURL(from as string).href)
  try {
    // A global or pnpm install reaches the bin through a link, and its packages lie beside the real file.
    return [...named, pathToFileURL(realpathSync(process.argv[1]!)).href, import.meta.url]
  } catch {
    return [...named, import.meta.url]
  }
}

/** Loads an entry's plugin and starts nothing. Never rejects. */
export async function importPlugin(specifier: string, baseUrl: string, { builtins, installs }: PluginSources): Promise<Imported> {
  const name = [INCLUDE_NAMES, GROUP_NAMES].find((names) => names.includes(specifier))?.[0] ?? specifier
  const builtin = name.startsWith('cordis:') ? name.slice('cordis:'.length) : undefined
  let url: string | undefined
  try {
    if (builtin !== undefined && builtin in builtins) return pickPlugin(await builtins[builtin])
    const lazy = LAZY_BUILTINS.get(name)
    if (builtin !== undefined && !lazy) return { failure: unknownBuiltin(name, builtins) }
    url = await (lazy ? resolveSpecifier(lazy, import.meta.url, []) : resolveSpecifier(name, baseUrl, installs))
    if (!url) return { failure: packageMissing(name, baseUrl) }
    return { ...pickPlugin(await import(/* @vite-ignore */ url)), url }
  } catch (error) {
    return { failure: importFailure(name, url, error), url }
  }
}

function unknownBuiltin(name: string, builtins: object): Failure {
  const known = [...Object.keys(builtins).map((key) => `cordis:${key}`), ...LAZY_BUILTINS.keys()]
  return { code: 'builtin-unknown', text: 'is not a builtin', hint: didYouMean(name, known) ?? `there are ${known.join(', ')}` }
}

/** Chooses among a module's exports as the loader does. */
function pickPlugin(module: unknown): Imported {
  const exports = Object(module) as Record<string, unknown>
  const outer = Object(exports.default ?? exports) as Record<string, unknown>
  const plugin = Object(outer.__esModule ? (outer.default ?? outer) : outer) as Record<string, unknown>
  if (typeof plugin !== 'function' && typeof plugin.apply !== 'function') return { failure: noPlugin(exports) }
  if (plugin.inject && typeof plugin.inject !== 'object') {
    return { failure: { code: 'no-plugin', text: 'exports an "inject" that is not a list', hint: 'write it as ["name"]' } }
  }
  const hidden = ['inject', 'Config'].find((key) => exports[key] !== undefined && plugin[key] === undefined)
  if (!hidden) return { plugin }
  const text = `exports "${hidden}" by name, but the loader reads only its default export`
  return { plugin, warning: { code: 'export-hidden', text, hint: `set "${hidden}" on the default export` } }
}

function noPlugin(exports: Record<string, unknown>): Failure {
  const slip = nearest('apply', Object.keys(exports))
  const hint = typeof exports.apply === 'function'
    ? 'remove the default export, which hides "apply"'
    : slip ? `rename "${slip}" to "apply"` : 'export a function named "apply", or a default function or class'
  return { code: 'no-plugin', text: 'exports no plugin', hint }
}
