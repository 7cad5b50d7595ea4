import { execFileSync } from 'node:child_process'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

export const projectRoot = join(import.meta.dirname, '../..')

export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n))

/** Loaded by every contender alike. At exit it reports how many plugins started, and the peak memory. */
const TALLY = `process.on('exit', () => process.getBuiltinModule('node:fs').writeSync(1, JSON.stringify({ started: globalThis.started, kilobytes: process.resourceUsage().maxRSS })))`

/** In a tree of services, plugin n provides its own service and injects its parent's. */
function plugin(n, hasServices) {
  return [
    n === 0 ? TALLY : '',
    hasServices && n > 0 ? `export const inject = ['s${(n - 1) >> 1}']` : '',
    `export function apply(ctx) { globalThis.started = (globalThis.started ?? 0) + 1; ${hasServices ? `ctx.provide('s${n}', {})` : ''} }`,
  ].join('\n')
}

/** A project with one file for each plugin, and the bins of the contenders that need one. */
export function writeTree(dir, size, hasServices) {
  const numbers = Array.from({ length: size }, (_, n) => n)
  const files = {
    ...Object.fromEntries(numbers.map((n) => [`p${n}.mjs`, plugin(n, hasServices)])),
    'package.json': '{ "name": "bench", "version": "1.0.0", "type": "module" }',
    'cordis.yml': numbers.map((n) => `- name: ./p${n}.mjs\n`).join(''),
    'floor.mjs': [
      'import { Context } from "cordis"',
      ...numbers.map((n) => `import * as p${n} from "./p${n}.mjs"`),
      'const ctx = new Context()',
      ...numbers.map((n) => `ctx.plugin(p${n})`),
    ].join('\n'),
    'dsh.mjs': [
      'import { boot, installFailLoud, loadEnv, resolveConfigPath } from "@deepseek-ai/dsh-app-boot"',
      'installFailLoud("dsh"); loadEnv("dsh"); await boot("dsh", resolveConfigPath("cordis.yml", undefined))',
    ].join('\n'),
    'three-lines.mjs': [
      `import { boot, installFailLoud, loadEnv, resolveConfigPath } from ${JSON.stringify(pathToFileURL(join(projectRoot, 'dist/src/index.js')))}`,
      'installFailLoud("shop"); loadEnv("shop"); await boot("shop", resolveConfigPath("cordis.yml", undefined))',
    ].join('\n'),
    'empty.mjs': '',
    '.gitignore': 'node_modules\n',
  }
  mkdirSync(dir, { recursive: true })
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text)
  symlinkSync(join(projectRoot, 'node_modules'), join(dir, 'node_modules'), 'junction')
  return dir
}

const USES = {
  fastify: 'import Fastify from "fastify"; const use = () => Fastify().get("/", () => "")',
  kysely: 'import { sql } from "kysely"; const use = () => sql`select 1`',
  zod: 'import { z } from "zod"; const use = () => z.object({ port: z.number() })',
}

/** Twenty plugins, each of which imports and uses one of three real libraries. */
export function writeApp(dir) {
  writeTree(dir, 20, false)
  for (let n = 0; n < 20; n++) {
    const source = plugin(n, false).replace('{ globalThis', '{ use(); globalThis')
    writeFileSync(join(dir, `p${n}.mjs`), `${Object.values(USES)[n % 3]}\n${source}`)
  }
  return dir
}

/** Entries that all use one module, which provides, fails or does nothing as its config says. */
export function writeEntries(dir, configs) {
  writeTree(dir, 1, false)
  writeFileSync(
    join(dir, 'entry.mjs'),
    `export const apply = (ctx, { service, fails, token, disposes }) => {
      if (fails) throw new Error('refused ' + token)
      if (service) ctx.provide(service, {})
      if (disposes) return () => {}
    }`,
  )
  for (const [name, entries] of Object.entries(configs)) {
    const all = entries.map((entry) => ({ name: './entry.mjs', config: {}, ...entry }))
    writeFileSync(join(dir, `${name}.json`), JSON.stringify(all, undefined, 1))
  }
  return dir
}

export function commitAll(dir) {
  const git = (...args) =>
    execFileSync(
      'git',
      ['-c', 'user.name=bench', '-c', 'user.email=bench@example.invalid', ...args],
      { cwd: dir, stdio: 'ignore' },
    )
  git('init')
  git('add', '.')
  git('commit', '--no-gpg-sign', '-m', 'bench')
}
