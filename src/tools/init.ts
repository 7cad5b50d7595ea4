// Makes a project of the files in `template/`.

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

type Json = Record<string, unknown>

const DEPENDENCY_KEYS = ['dependencies', 'devDependencies']

/** What `npm init` writes. */
const NO_TEST = /^echo "Error: no test specified"/

export async function run({ name: binName, args, proc, exit }: Invocation): Promise<number> {
  if (args.words.length > 0)
    throw usageError(
      binName,
      'init takes no arguments',
      'run it in the folder that is to hold the app',
    )
  const file = resolve('package.json')
  const refuse = (details: ProblemDetails): never => {
    throw exit.reporter.error([problem('init-refused', details)])
  }
  const manifest = isPresent(file) ? readManifest(file) : undefined
  if (manifest && (manifest.problem || !isMap(manifest.data)))
    refuse({
      message: 'this file holds no object',
      position: { file },
      ...manifest.problem,
      severity: 'error',
    })
  const before = (manifest?.data ?? {}) as Json
  if (before.type !== 'module' && hasCode())
    refuse({
      message: 'the app needs "type": "module", which would change how the .js files here load',
      hint: 'set it in package.json yourself, or run init in an empty folder',
    })

  const { 'package.json': wanted, ...files } = templateFor(appName(before.name))
  const created = Object.keys(files).filter((path) => !isPresent(resolve(path)))
  const kept = Object.keys(files).filter((path) => !created.includes(path))
  const after = merged(before, JSON.parse(wanted!))
  const isChanged = JSON.stringify(after) !== JSON.stringify(before)
  try {
    for (const path of created) {
      mkdirSync(dirname(resolve(path)), { recursive: true })
      writeFileSync(resolve(path), files[path]!, { flag: 'wx' })
    }
    if (isChanged)
      replaceUserFile(file, inStyleOf(manifest && toText(readFileSync(file)), after), 0o666)
  } catch (cause) {
    refuse({ message: `the app was not written in full: ${describeCause(cause)}`, cause })
  }

  const manager = packageManagerOf(resolve())
  const lines = [
    created.length > 0 && `Created ${created.join(', ')}.`,
    isChanged && (manifest ? 'Added what package.json lacked.' : 'Created package.json.'),
    kept.length > 0 && `Kept your ${kept.join(', ')}.`,
    `\nNext:\n  ${manager} install\n  ${manager} test\n  ${manager} run dev`,
  ]
  proc.stdout.write(`${lines.filter(Boolean).join('\n')}\n`)
  return STATUS.done
}

function hasCode(folder = resolve()): boolean {
  return readdirSync(folder, { withFileTypes: true }).some((entry) =>
    entry.isDirectory()
      ? !/^(?:\.|node_modules$)/.test(entry.name) &&
        !isPresent(join(folder, entry.name, 'package.json')) &&
        hasCode(join(folder, entry.name))
      : entry.name.endsWith('.js'),
  )
}

/** It names the bin and begins each variable, so it is plain, and none of ours. */
function appName(packageName: unknown): string {
  const given = basename(typeof packageName === 'string' ? packageName : resolve())
  const words = given.toLowerCase().match(/[a-z][a-z\d]*/g) ?? []
  const name = words.join('-')
  return /^(?:|cordis(?:-boot)?|node|npm|tsx|typescript|vitest|zod)$/.test(name) ? 'my-app' : name
}

/** Each file's text, by its path in the project. npm would not pack a `.gitignore`. */
function templateFor(name: string): Record<string, string> {
  const root = ownFile('template')
  const files = filesIn(root).map((file) => [
    relative(root, file)
      .replaceAll(sep, '/')
      .replace(/^gitignore$/, '.gitignore'),
    readFileSync(file, 'utf8').replace(/acme|ACME/g, (word) =>
      word === 'acme' ? name : name.toUpperCase().replaceAll('-', '_'),
    ),
  ])
  return Object.fromEntries(files)
}

function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesIn(join(folder, entry.name)) : [join(folder, entry.name)],
  )
}

/** What the project has stays, apart from the test and the type that `npm init` leaves there. */
function merged(before: Json, wanted: Json): Json {
  const after: Json = { ...before, type: wanted.type }
  const listed = DEPENDENCY_KEYS.flatMap((key) => Object.keys(Object(before[key])))
  for (const [key, value] of Object.entries(wanted)) {
    const own = after[key]
    if (!isMap(value) || !isMap(own ?? {})) {
      after[key] ??= value
      continue
    }
    const lacking = Object.entries(value).filter(([name]) =>
      DEPENDENCY_KEYS.includes(key)
        ? !listed.includes(name)
        : !(name in Object(own)) || NO_TEST.test(Object(own)[name]),
    )
    if (lacking.length > 0) after[key] = { ...Object(own), ...Object.fromEntries(lacking) }
  }
  const { name, version } = after
  return 'name' in before ? after : { name, version, ...after }
}

function inStyleOf(old: string | undefined = '', manifest: Json): string {
  const text = `${JSON.stringify(manifest, undefined, /^[ \t]+/m.exec(old)?.[0] ?? 2)}\n`
  return old.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text
}
