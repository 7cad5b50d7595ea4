// The `init` tool: copies `template/` into the working folder, and overwrites no file.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, relative, resolve, sep } from 'node:path'
import { usageError } from '../app/arguments.ts'
import type { Invocation } from '../app/invocation.ts'
import { STATUS } from '../boot/exit.ts'
import { isMap } from '../config/entry.ts'
import { describeCause } from '../report/cause.ts'
import { problem, type ProblemDetails } from '../report/problem.ts'
import { isPresent } from '../system/folders.ts'
import { ownFile, packageManagerOf, readManifest } from '../system/packages.ts'
import { toText } from '../system/read.ts'
import { replaceUserFile } from '../system/user-file.ts'

type Manifest = Record<string, unknown>

/** The test script that `npm init` writes. */
const PLACEHOLDER_TEST = /^echo "Error: no test specified"/

/** An app with one of these names would clash with a dependency, or with its variables. */
const RESERVED_NAMES = 'cordis cordis-boot node npm tsx typescript vitest zod'.split(' ')

export async function run({ name: binName, args, proc, exit }: Invocation): Promise<number> {
  const usage = 'run it in the folder that is to hold the app'
  if (args.words.length > 0) throw usageError(binName, 'init takes no arguments', usage)
  const refuse = (details: ProblemDetails): never => {
    throw exit.reporter.error([problem('init-refused', details)])
  }

  const file = resolve('package.json')
  const existing = isPresent(file) ? readManifest(file) : undefined
  if (existing?.problem) refuse({ ...existing.problem, severity: 'error' })
  if (existing && !isMap(existing.data))
    refuse({ message: 'this file holds no object', position: { file } })
  const before = (existing?.data ?? {}) as Manifest
  if (before.type !== 'module' && hasJsFiles(resolve()))
    refuse({
      message: 'the app needs "type": "module", which would change how the .js files here load',
      hint: 'set it in package.json yourself, or run init in an empty folder',
    })

  // Under its real name, tools would take the template for a package inside ours.
  const { 'manifest.json': templateManifest, ...files } = readTemplate(appName(before.name))
  const created = Object.keys(files).filter((path) => !isPresent(resolve(path)))
  const kept = Object.keys(files).filter((path) => !created.includes(path))
  const after = addMissingFields(before, JSON.parse(templateManifest!))
  const manifestChanged = JSON.stringify(after) !== JSON.stringify(before)
  try {
    for (const path of created) {
      mkdirSync(dirname(resolve(path)), { recursive: true })
      writeFileSync(resolve(path), files[path]!, { flag: 'wx' })
    }
    if (manifestChanged) {
      const oldText = existing ? toText(readFileSync(file)) : ''
      replaceUserFile(file, formatLike(oldText, after), 0o666)
    }
  } catch (cause) {
    refuse({ message: `the app was not written in full: ${describeCause(cause)}`, cause })
  }

  const say = (line: string): void => void proc.stdout.write(`${line}\n`)
  if (created.length > 0) say(`Created ${created.join(', ')}.`)
  if (manifestChanged) say(existing ? 'Added what package.json lacked.' : 'Created package.json.')
  if (kept.length > 0) say(`Kept your ${kept.join(', ')}.`)
  const manager = packageManagerOf(resolve())
  say(`\nNext:\n  ${manager} install\n  ${manager} test\n  ${manager} run dev`)
  return STATUS.done
}

/** Skips hidden folders, and those in which another package.json decides how files load. */
function hasJsFiles(folder: string): boolean {
  return readdirSync(folder, { withFileTypes: true }).some((entry) => {
    if (!entry.isDirectory()) return entry.name.endsWith('.js')
    if (entry.name.startsWith('.') || entry.name === 'node_modules') return false
    const subfolder = join(folder, entry.name)
    return !isPresent(join(subfolder, 'package.json')) && hasJsFiles(subfolder)
  })
}

/** The name becomes the bin's name and its variables' prefix, so it keeps only plain words. */
function appName(packageName: unknown): string {
  const given = basename(typeof packageName === 'string' ? packageName : resolve())
  const words = given.toLowerCase().match(/[a-z][a-z\d]*/g) ?? []
  const name = words.join('-')
  return name === '' || RESERVED_NAMES.includes(name) ? 'my-app' : name
}

/** Each file's text, by its path in the project, with `name` in place of "acme". */
function readTemplate(name: string): Record<string, string> {
  const root = ownFile('template')
  const prefix = name.toUpperCase().replaceAll('-', '_')
  const files: Record<string, string> = {}
  for (const entry of readdirSync(root, { recursive: true, withFileTypes: true })) {
    if (entry.isDirectory()) continue
    const file = join(entry.parentPath, entry.name)
    const path = relative(root, file).replaceAll(sep, '/')
    const text = readFileSync(file, 'utf8').replaceAll('acme', name).replaceAll('ACME', prefix)
    // The template has it without the dot, because npm does not pack a `.gitignore`.
    files[path === 'gitignore' ? '.gitignore' : path] = text
  }
  return files
}

/** Keeps all that the project has, except for its `type` and the test script of `npm init`. */
function addMissingFields(project: Manifest, template: Manifest): Manifest {
  // The project's keys keep their order, and a new name and version go first, where npm puts them.
  const first = 'name' in project ? project : { name: '', version: '', ...project }
  const result: Manifest = { ...first, ...template, ...project, type: template.type }
  // A package counts as present in either list of dependencies.
  const packages = { ...Object(project.dependencies), ...Object(project.devDependencies) }
  for (const key of ['bin', 'scripts', 'dependencies', 'devDependencies']) {
    const own = project[key] ?? {}
    if (!isMap(own)) continue
    const has = (name: string): boolean =>
      name in (/dependencies/i.test(key) ? packages : own) &&
      !PLACEHOLDER_TEST.test(String(own[name]))
    const missing = Object.entries(template[key]!).filter(([name]) => !has(name))
    result[key] = missing.length > 0 ? { ...own, ...Object.fromEntries(missing) } : project[key]
  }
  return result
}

/** JSON with the indentation and the line ends of `oldText`. */
function formatLike(oldText: string, manifest: Manifest): string {
  const indent = /^[ \t]+/m.exec(oldText)?.[0] ?? 2
  const text = `${JSON.stringify(manifest, undefined, indent)}\n`
  return oldText.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text
}
