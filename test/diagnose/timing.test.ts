import { expect, it } from 'vitest'
import { recordsOf } from '../../src/boot/handle.ts'
import { bootPlugins } from '../boot/support.ts'

const ms = expect.any(Number)
const timed = { isTimed: true }

it('gives no start time to an entry that has failed, or still waits', async () => {
  const config = `
    - { name: cordis:broken, optional: true }
    - { name: cordis:idle, inject: [db], mayWait: true }`
  const plugins = { broken: () => Promise.reject(new Error('no')), idle() {} }
  const [, broken, idle] = recordsOf((await bootPlugins(config, plugins, timed)).ctx)
  expect(broken).toMatchObject({ importMs: ms, waitMs: ms, startMs: undefined })
  expect(idle).toMatchObject({ importMs: ms, waitMs: undefined, startMs: undefined })
})

it('does not count a child that waits, or that starts after the boot', async () => {
  const parent = (ctx) => void ctx.inject(['db'], () => {})
  const { ctx } = await bootPlugins('- name: cordis:parent', { parent }, timed)
  const { startMs, waitMs } = recordsOf(ctx)[1]
  ctx.provide('db', {})
  await new Promise(setImmediate)
  expect(recordsOf(ctx)[1]).toMatchObject({ startMs, waitMs, children: [{ state: 'active' }] })
})
