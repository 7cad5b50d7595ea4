// Which services an entry would provide if it started. A disabled plugin must not be imported, so
// its text is searched instead.

import { dirname, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Plugin } from 'cordis'
import { type ConfigEntry, INCLUDE_NAMES, isMap, membersOf } from '../../config/entry.ts'
import { findFile, folderUrl } from '../../config/path.ts'
import { placeOf } from '../../config/place.ts'
import { readDocument } from '../../config/read/document.ts'
import { attempt } from '../../report/cause.ts'
import { exists } from '../../system/folders.ts'
import { readStateFile } from '../../system/state.ts'
import { moduleUrl, type PluginSources } from '../../tree/imports/import-plugin.ts'

/** For one entry, with all that it holds. */
const MOST_FILES = 50

/** `ctx.provide('a')`, `provide = ['a', 'b']`, and `super(ctx, 'a')` in a `Service`. */
const PROVIDING =
  /\b(?:provide\b(?:: [^=\n]{1,40}=)?[\s(=:]+|super\(\s*[\w$.]+\s*,\s*)(\[[^\]]{0,500}\]|["'`][^"'`\n]+["'`])/g
const QUOTED = /["'`]([^"'`\n]+)["'`]/g
const RELATIVE_IMPORT = /\b(?:from|import|require)[\s(]*["'](\.\.?\/[^"'\n]+)["']/g

type Sources = Pick<PluginSources, 'builtins' | 'fallbackUrls'>

/** An id counts too, since an entry is mostly named after its service. */
export function expectedServicesOf(
  entry: ConfigEntry,
  folder: string,
  sources: Sources,
  seen = new Set<string>(),
): string[] {
  const { id, name, config } = entry
  const isIncluding =
    INCLUDE_NAMES.includes(name) && isMap(config) && typeof config.path === 'string'
  const included = isIncluding ? findFile(config.path as string, [folder]) : undefined
  const members = included ? entriesIn(included, seen) : membersOf(entry).filter(isMap)
  const from = included ? dirname(included) : folder
  return [
    ...(id ? [id] : []),
    ...(attempt(() => ownServices(entry, folder, sources, seen)) ?? []),
    ...members.flatMap((member) => expectedServicesOf(member as ConfigEntry, from, sources, seen)),
  ]
}

function entriesIn(file: string, seen: Set<string>): unknown[] {
  const document = isNew(file, seen) && readDocument(file)
  return document && 'items' in document ? document.items.filter(isMap) : []
}

function ownServices(
  entry: ConfigEntry,
  folder: string,
  sources: Sources,
  seen: Set<string>,
): string[] {
  const { plugin, packageFolder } = placeOf(entry) ?? {}
  const loaded = plugin ?? sources.builtins[/^cordis:(.*)/.exec(entry.name)?.[1] ?? '']
  if (!loaded) {
    const url = moduleUrl(entry.name, folderUrl(folder), sources.fallbackUrls, packageFolder)
    return servicesInFile(fileURLToPath(url!), seen)
  }
  return servicesOfPlugin(Object(loaded).default ?? loaded)
}

/** A class may leave it to the class that it extends. */
function servicesOfPlugin(plugin: Plugin): string[] {
  const code =
    typeof plugin === 'function' ? plugin : (Reflect.get(plugin, 'apply') as Plugin.Function)
  const parent = Object.getPrototypeOf(code) as Plugin
  const inherited =
    parent === Function.prototype || typeof parent !== 'function' ? [] : servicesOfPlugin(parent)
  return [...[plugin.provide ?? []].flat(), ...servicesInCode(String(code)), ...inherited]
}

/** A package's entry point may only pass on what its other files export. */
function servicesInFile(file: string, seen: Set<string>): string[] {
  const code = isNew(file, seen) ? readStateFile(file) : ''
  const imported = Array.from(code.matchAll(RELATIVE_IMPORT), ([, path]) => {
    const named = resolve(dirname(file), path!)
    return [`${named}.js`, `${named}.ts`, named, named.replace(/js$/, 'ts')].find(exists) ?? named
  })
  return [...servicesInCode(code), ...imported.flatMap((other) => servicesInFile(other, seen))]
}

function servicesInCode(code: string): string[] {
  return Array.from(code.matchAll(PROVIDING)).flatMap(([, names]) =>
    Array.from(names!.matchAll(QUOTED), ([, name]) => name!),
  )
}

function isNew(file: string, seen: Set<string>): boolean {
  return seen.size < MOST_FILES && !seen.has(file) && Boolean(seen.add(file))
}
