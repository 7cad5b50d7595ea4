import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { createApp } from '../../../src/app/app.ts'
import { uninstallFailLoud } from '../../../src/fail-loud.ts'
import { takeSnapshot } from '../../../src/tools/inspect/index.ts'
import { printTable } from '../../../src/tools/inspect/output.ts'
import { findInWorker, snapshotOf } from '../../../src/tools/inspect/resolve.ts'
import { serveJob } from '../../../src/tools/worker/serve.ts'
import * as spawning from '../../../src/tools/worker/spawn.ts'
import { QUICK } from '../../support/app.ts'
import { fakeProcess } from '../../support/fake-process.ts'
import { install, scratch } from '../../support/scratch.ts'

export const SECRETS = [
  'seed-value-1',
  'seed-value-2',
  'token-value',
  'url-password',
  'default-secret',
  'script-secret',
]

export const declare = (body) =>
  `import { defineEnv, field } from 'cordis-boot/env'\nexport default defineEnv(${body})`

export const SHOP = {
  'package.json': `{
  "scripts": { "version": "true", "start": "DEPLOY_TOKEN=script-secret LEVEL=2 cordis-boot run", "odd": 1 },
  "name": "shop",
  "version": "1.2.0",
  "engines": { "node": ">=20" },
  "dependencies": { "cordis": "^4.0.0-rc.11" }
}`,
  'cordis.env.mjs': declare(`{
    prefix: 'SHOP_',
    variables: {
      SHOP_PORT: field.integer({ default: 8080, description: 'Port to listen on' }),
      SHOP_HOST: field.text({ default: 'default-host' }),
      SHOP_SEED: field.text({ secret: true }),
      SHOP_SALT: field.text({ secret: true, default: 'default-secret' }),
      SHOP_NOTE: field.text({ optional: true }),
    },
    checksums: { default: ['cordis.yml'] },
  }`),
  '.env': `SHOP_PORT=1111
SHOP_SEED=seed-value-1
API_TOKEN=token-value
DB=postgres://me:url-password@db/shop
SITE=http://\${SHOP_HOST}
EMPTY=
`,
  '.env.local': 'SHOP_PORT=2222\nSHOP_SEED=seed-value-2\nLINK=x-${SHOP_SEED}\n',
  'cordis.yml': `- name: ./db.mjs
- name: cordis:group
  config:
    - name: ./api.mjs
    - name: ./cache.mjs
    - { name: ./off.mjs, disabled: true }
`,
  'db.mjs': `import "./helper.mjs"
export const provide = "db"
export function apply(ctx) { ctx.provide("db", {}) }`,
  'helper.mjs': '',
  'api.mjs': 'export const inject = ["db", "cache"]; export function apply() {}',
  'cache.mjs': 'export function apply(ctx) { ctx.provide("cache", {}) }',
}

/** A project that is the working directory until the test ends. */
export function enterProject(files = SHOP) {
  const dir = install(scratch(files), 'cordis-boot')
  const before = process.cwd()
  process.chdir(dir)
  onTestFinished(() => process.chdir(before))
  return dir
}

export const full = (options = {}) => takeSnapshot('cordis-boot', 'cordis.yml', options)
export const fast = (options = {}) => full({ ...options, fast: true })
export const variablesOf = ({ environment }) =>
  Object.fromEntries(environment.value.variables.map((variable) => [variable.name, variable]))
export const codesOf = ({ problems }) => problems.map(({ code }) => code)
export const secretsIn = (value) =>
  SECRETS.filter((secret) => JSON.stringify(value).includes(secret))
export const hasProgram = (name) => !spawnSync(name, ['--version'], { input: '' }).error

/** The rows as a table prints them. */
export function tableText(rows, isTTY = false) {
  let text
  printTable({ isTTY, write: (written) => (text = written) }, rows)
  return text
}

/** A full resolution whose worker runs in this process, where coverage sees it. */
export function startJob({
  kind = 'check',
  writesCache = true,
  withTree = false,
  ...options
} = {}) {
  const { proc, exited } = fakeProcess()
  uninstallFailLoud(proc)
  const messages = []
  vi.spyOn(spawning, 'runWorker').mockImplementationOnce(async (job) => {
    proc.stdin.end(JSON.stringify(job))
    await serveJob(proc, {}, (line) => messages.push(JSON.parse(line)))
    return messages.find(({ step }) => !step)
  })
  const app = createApp({ name: 'shop', deadlines: QUICK, ...options })
  const found = findInWorker(app, { kind, writesCache, withTree })
  return { proc, messages, exited, found, done: snapshotOf(app, () => found) }
}

/** The text of each file in the state folder, by its path. */
export function stateFiles(home = process.env.HOME) {
  const root = join(home, '.local/state')
  const names = existsSync(root)
    ? readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((name) =>
        name.endsWith('.json'),
      )
    : []
  return Object.fromEntries(
    names.map((name) => [join(root, name), readFileSync(join(root, name), 'utf8')]),
  )
}

export function git(dir, ...args) {
  return execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
    cwd: dir,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim()
}

/** Uses node:http, because `fetch` does not allow a custom Host header. */
export function get(url, { body, ...options } = {}) {
  return new Promise<{ status: number; body }>((resolve, reject) => {
    // No keep-alive: a reused connection may be reset as the server stops.
    request(url, { agent: false, ...options }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString()
      resolve({ status: response.statusCode, body: text && JSON.parse(text) })
    })
      .on('error', reject)
      .end(body)
  })
}
