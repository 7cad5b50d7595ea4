// The links in a user's folder. A start imports this only if that folder has packages.
//
//   plugins/slack-3f9a/          a package.json and the node_modules of one plugin
//   node_modules/slack           a link to that plugin
//   node_modules/cordis          a link to the running bin's copy, as for each shared package
//   plugins/node_modules/cordis  the same, and shared peers. No real folder above can hide these

import { lstatSync, mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path'
import type { App } from '../../app/app.ts'
import { attempt, describeCause } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { exists, isPresent } from '../../system/folders.ts'
import { HostPackages, namesIn } from '../../system/packages.ts'
import { isWindows } from '../../system/processes.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'

/** A link that is about to be renamed to the name in the group. */
const NEXT_LINK = /^(.+)~next-\w+$/

/** Undefined for anything but a link. */
export function targetOf(link: string): string | undefined {
  return attempt(() => resolve(dirname(link), readlinkSync(link)))
}

export function isRealFolder(path: string): boolean {
  return attempt(() => lstatSync(path).isDirectory()) === true
}

/** Makes or replaces a link by renaming a new one, so that no other process sees it missing. */
export function setLink(link: string, target: string): void {
  replaceWith(link, (next) => symlinkSync(target, next, 'junction'))
}

/** `make` puts a link or a folder at the path that it is given. */
export function replaceWith(link: string, make: (next: string) => void): void {
  const id = Math.random().toString(36).slice(2)
  const next = `${link}~next-${id}`
  mkdirSync(dirname(link), { recursive: true })
  make(next)
  // No rename replaces a folder, or a link on Windows. If we are killed between the two renames,
  // `repairLinks` does the second.
  const old = join(dirname(link), `.${basename(link)}~old-${id}`)
  if (isRealFolder(link) || isWindows()) attempt(() => renameSync(link, old))
  renameSync(next, link)
  attempt(() => rmSync(old, { recursive: true }))
}

/** Points the host's links at the running bin. Gives a warning if one of them cannot be changed. */
export function repairLinks({ userPatch, resolveFrom }: App): string | undefined {
  const home = dirname(userPatch!)
  const host = new HostPackages(fallbackUrlsOf(resolveFrom))
  /** Plugins' links, and those that the user made to a checkout, stay as they are. */
  const isToHost = (name: string, link: string): boolean => {
    const target = attempt(() => readlinkSync(link))
    if (!target || !isAbsolute(target) || target.startsWith(join(home, 'plugins', sep)))
      return false
    return host.shared.includes(name) || target.includes('node_modules') || !exists(target)
  }
  let warning: string | undefined
  for (const modules of [join(home, 'node_modules'), join(home, 'plugins', 'node_modules')]) {
    for (const name of namesIn(modules)) {
      const link = join(modules, name)
      const unfinished = NEXT_LINK.exec(link)?.[1]
      if (unfinished && !isPresent(unfinished)) attempt(() => renameSync(link, unfinished))
      const wanted = isToHost(name, link) && host.find(name)
      try {
        if (wanted && wanted !== targetOf(link)) setLink(link, wanted)
      } catch (cause) {
        warning ??= `warning: your plugins may not get the app's own ${name}, since ${displayPath(link)} cannot be changed: ${describeCause(cause)}`
      }
    }
  }
  return warning
}
