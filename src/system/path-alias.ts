import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, parse, resolve } from 'node:path'
import { attempt } from '../report/cause.ts'

const CONFIG_NAME = /^[tj]sconfig(?:\..+)?\.json$/

/**
 * The tsconfig at or above `folder` that makes a package's `name` stand for a path. It only chooses
 * a hint, so it searches the text, and takes every tsconfig on the way in place of `extends`.
 */
export function aliasConfig(name: string, folder: string): string | undefined {
  if (folder.split(/[/\\]/).includes('node_modules')) return
  const found = namesIn(folder)
    .filter((file) => CONFIG_NAME.test(file))
    .map((file) => join(folder, file))
    .find((file) => attempt(() => hasAlias(file, name)))
  return found ?? (dirname(folder) === folder ? undefined : aliasConfig(name, dirname(folder)))
}

function hasAlias(file: string, name: string): boolean {
  const text = readFileSync(file, 'utf8').replace(/^\s*(?:\/\/|\/\*).*/gm, '')
  const paths = /"paths"\s*:\s*\{([^}]*)/.exec(text)?.[1] ?? ''
  // Node's error has only the package's name: `lib` for `lib/db`.
  const matches = ([, start, star]: RegExpExecArray): boolean =>
    `${start}/`.startsWith(`${name}/`) || (star !== undefined && name.startsWith(start!))
  if ([...paths.matchAll(/"([^"*]+)(\*[^"]*)?"\s*:/g)].some(matches)) return true
  const baseUrl = /"baseUrl"\s*:\s*"([^"]*)"/.exec(text)?.[1]
  const besideBase = baseUrl === undefined ? [] : namesIn(resolve(dirname(file), baseUrl))
  return besideBase.some(
    (entry) => parse(entry).name === name && /^(?:\.[cm]?[jt]sx?)?$/.test(parse(entry).ext),
  )
}

function namesIn(folder: string): string[] {
  return attempt(() => readdirSync(folder)) ?? []
}
