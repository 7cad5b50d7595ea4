import { expect, it } from 'vitest'
import { recordsOf } from '../../../src/boot/handle.ts'
import { treeRows } from '../../../src/tools/inspect/tree.ts'
import { bootApp, project } from '../../support/app.ts'
import { runCli } from '../../support/cli.ts'
import { tableText } from './support.ts'

const draw = (entries, isTerminal = true) => tableText(treeRows(entries, isTerminal))
const timed = (specifier, [beganMs, importMs, waitMs, startMs], more = {}) => ({
  specifier,
  state: 'active',
  beganMs,
  importMs,
  waitMs,
  startMs,
  ...more,
})

const ENTRIES = [
  timed('big', [0, 100, 0, 1]),
  timed('tiny', [101, 0, 0, 0.5]),
  timed('api', [102, 8, 140, 50], { injects: ['db', 'log'] }),
  timed('log', [110, 1, 0, 0], { provides: ['log'] }),
  timed('db', [120, 30, 0, 100], { provides: ['db'] }),
  timed('bad', [150, 20], { state: 'failed' }),
  { specifier: 'off', state: 'disabled' },
]

it('draws each import, wait and start', () => {
  expect(draw(ENTRIES)).toMatchInlineSnapshot(`
    "├─ big   active  101 ms            │▒▒▒▒▒▒▒▒▒▒                    │
    ├─ tiny  active  0.5 ms            │          █                   │
    ├─ api   active  58 ms             │          ▒┄┄┄┄┄┄┄┄┄┄┄┄┄┄█████│  injects db, log
    ├─ log   active  1 ms              │           ▒                  │  provides log
    ├─ db    active  130 ms (slowest)  │            ▒▒▒██████████     │  provides db
    ├─ bad   failed  20 ms             │               ▒▒             │
    └─ off   disabled
    ▒ import  ┄ wait  █ start  300 ms in all
    "
  `)
})

it('gives the same in words where there is no terminal', () => {
  expect(draw(ENTRIES.slice(4), false)).toMatchInlineSnapshot(`
    "├─ db   active  130 ms (slowest)  import 30, wait 0, start 100  provides db
    ├─ bad  failed  20 ms             import 20
    └─ off  disabled
    "
  `)
})

const FILES = {
  'cordis.yml': '[name: ./a.mjs, { name: ./busy.mjs }, { name: ./b.mjs, id: b }]',
  'a.mjs': 'export function apply() {}',
  'b.mjs': 'export function apply() {}',
  'busy.mjs': 'for (const end = Date.now() + 400; Date.now() < end;);\nexport function apply() {}',
}

it('puts a slow import down to its own entry', async () => {
  project(FILES)
  await runCli('check', '--boot')
  expect((await runCli('graph')).stdout).toMatch(
    /busy.mjs.* \d{3,}[.\d]* ms \(slowest\) +import \d{3}/,
  )
})

it('is not held up by an import that waits for a later one', async () => {
  const { ctx } = await bootApp(
    {
      ...FILES,
      'busy.mjs': `await new Promise((resolve) => process.once('b', resolve))\n${FILES['a.mjs']}`,
      'b.mjs': `process.emit('b')\n${FILES['a.mjs']}`,
    },
    { isTimed: true },
  )
  const timesOf = () => recordsOf(ctx).find(({ specifier }) => specifier === './b.mjs')
  expect(timesOf().beganMs).toBeGreaterThan(0)
  await ctx.loader.resolve('root:b').fiber.restart()
  expect([timesOf().beganMs, timesOf().importMs]).toEqual([undefined, expect.any(Number)])
})

it('calls the one slowest that kept the thread busy', () => {
  const entries = [
    timed('quick', [0, 1, 0, 402]),
    timed('big', [2, 400, 0, 0]),
    timed('last', [404, 1, 0, 0]),
  ]
  expect(draw(entries)).toMatch(/big.*slowest/)
})

it("counts its children's starts for an entry, and not their waits", async () => {
  const pause = 'new Promise((done) => setTimeout(done, 200))'
  const { ctx } = await bootApp(
    {
      'cordis.yml': '[name: ./parent.mjs, name: ./db.mjs]',
      'parent.mjs': `export const apply = (ctx) => void [1, 2].map(() => ctx.inject(['db'], async () => void (await ${pause})))`,
      'db.mjs': `export async function apply(ctx) { await ${pause}; ctx.provide('db', 1) }`,
    },
    { isTimed: true },
  )
  const { waitMs, startMs } = recordsOf(ctx).find(({ specifier }) => specifier === './parent.mjs')
  expect(Math.min(waitMs, startMs)).toBeGreaterThan(190)
})
