// Random commands and run-time edits, with the real npm and with kills. The app must start after
// each. For another or a longer series, set SEED and STEPS.
import { cpSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { globSync } from 'tinyglobby'
import { expect, it } from 'vitest'
import { attempt } from '../../../src/report/cause.ts'
import { install } from '../../support/scratch.ts'
import { startNode } from '../../support/spawn.ts'
import { packageOf, product, says, tarballOf } from './support.ts'

const SEED = Number(process.env.SEED ?? 1)
const STEPS = Number(process.env.STEPS ?? 8)

const OWN_FILES = {
  'acme.yml':
    '- { id: store, name: ./store.mjs }\n- { id: api, name: ./api.mjs }\n- { id: editor, name: ./editor.mjs }',
  'editor.mjs': `export const inject = ['launcher']
    export function apply(ctx) {
      if (!process.env.EDIT) return
      const [method, ...args] = JSON.parse(process.env.EDIT)
      const { tree } = ctx.fiber.entry.parent
      ctx.launcher.ready.then(() => tree[method](...args)).catch(() => {})
    }`,
  // A timed kill nearly always hits npm or a worker. This one hits the steps that change files.
  'kill.cjs': `const fs = require('node:fs')
    let left = process.env.CORDIS_WORKER ? Infinity : Number(process.env.KILL_AT)
    for (const name of ['renameSync', 'symlinkSync', 'rmSync', 'writeFileSync']) {
      const real = fs[name]
      fs[name] = (...args) => (left-- === 0 && process.kill(process.pid, 'SIGKILL'), real(...args))
    }`,
}

function packages() {
  const provider = (more) =>
    `${more}\nexport const apply = (ctx) => void ctx.provide('database', 1)`
  const strict = `export const Config = { '~standard': { validate: (value) => typeof value?.n === 'string' ? { issues: [{ message: 'no number' }] } : { value } } }`
  const folders = [
    packageOf('db', { 'index.js': provider("import 'cordis'\nexport const provide = 'database'") }),
    packageOf('db', { 'index.js': provider('') }, { version: '2.0.0' }),
    packageOf('db', { 'index.js': 'throw new Error("broken")' }, { version: '3.0.0' }),
    packageOf('db', { 'index.js': says('provides nothing') }, { version: '4.0.0' }),
    packageOf('report', {
      'index.js': says('report', `${strict}\nexport const inject = ['database']`),
    }),
    packageOf('mail', {
      'cordis.patch.yml':
        '- insert: [{ id: smtp, name: ./smtp.js }, { id: digest, name: ./digest.js }]\n- { id: api, merge: { n: 0 } }',
      'smtp.js': "export const apply = (ctx) => void ctx.provide('mailer', 1)",
      'digest.js': says('digest', "export const inject = ['mailer', 'store']"),
    }),
  ]
  const tarballs = folders.map((folder) => tarballOf(folder))
  return { first: folders[0], specs: [...folders, ...tarballs] }
}

function stepsOf(specs) {
  const one = fc.constantFrom
  const id = one('db', 'report', 'mail', 'smtp', 'digest', 'store', 'api')
  const add = fc.tuple(one('add'), one(...specs))
  const words = fc.oneof(
    { arbitrary: add, weight: 3 },
    fc.tuple(one('remove'), id),
    fc.tuple(one('enable', 'disable'), id),
    fc.tuple(one('set'), id, one('n=1', 'n=text', 'n=null')),
  )
  const change = one(
    { disabled: true },
    { disabled: false },
    { config: { n: 2 } },
    { config: { n: 'text' } },
  )
  const edit = fc.oneof(
    fc.tuple(one('update'), id, change),
    fc.tuple(one('remove'), id),
    fc.tuple(
      one('create'),
      fc.oneof(fc.record({ id, name: one('report') }), one({ id: 'db', name: 'db' })),
    ),
  )
  const kill = fc.oneof(
    { arbitrary: one({}), weight: 3 },
    fc.record({ atCall: fc.nat(20) }),
    fc.record({ afterMs: fc.nat(1500), signal: one('SIGKILL', 'SIGINT') }),
  )
  const action = fc.oneof({ arbitrary: fc.record({ words }), weight: 3 }, fc.record({ edit }))
  const step = fc.tuple(action, kill).map(([what, how]) => ({ ...what, ...how }))
  return fc.sample(fc.noBias(step), { seed: SEED, numRuns: STEPS })
}

it(
  `leaves an app that starts after each of ${STEPS} steps, with the seed ${SEED}`,
  async () => {
    const { dir, bin, env, folder, run } = product(
      { 'cordis.patch.yml': '- insert: [{ id: db, name: db }]\n' },
      OWN_FILES,
    )
    const { first, specs } = packages()
    // A real folder, as an earlier release installed it.
    cpSync(first, join(folder, 'node_modules/db'), { recursive: true })
    install(folder, 'cordis')
    const history = []
    for (const step of stepsOf(specs)) {
      const { child, done } = startNode(
        ['-r', join(dir, 'kill.cjs'), bin, ...(step.words ? ['plugin', ...step.words] : [])],
        {
          cwd: dir,
          detached: true,
          env: { ...env, EDIT: JSON.stringify(step.edit), KILL_AT: step.atCall },
        },
      )
      const kill = () => attempt(() => process.kill(-Number(child.pid), step.signal))
      const timer = step.signal && setTimeout(kill, step.afterMs)
      const { status, signal, stdout, stderr } = await done
      clearTimeout(timer)
      history.push(JSON.stringify({ ...step, ended: signal ?? status, stdout, stderr }))
      expect(stderr, history.join('\n')).not.toMatch(/uncaught|unhandled/)
      // Spares the wait for the lock of a killed command to go stale.
      for (const lock of globSync('*.lock', {
        cwd: folder,
        dot: true,
        onlyDirectories: true,
        absolute: true,
      }))
        utimesSync(lock, 0, 0)
      expect(await run(), history.join('\n')).toMatchObject({ status: 0 })
    }
    if (process.env.STEPS) console.log(history.join('\n'))
  },
  STEPS * 20_000,
)
