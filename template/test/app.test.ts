import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { bootForTest } from 'cordis-boot/test'
import { expect, onTestFinished, test } from 'vitest'
import { app } from '../src/app.ts'

function scratchFile(): string {
  const folder = mkdtempSync(join(tmpdir(), 'acme-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return join(folder, 'file')
}

test('takes an order', async () => {
  const env = { ACME_DATA: scratchFile() }
  await using run = await bootForTest(app, { argv: ['serve', '--port', '0'], env })
  const [url] = /http:\S+/.exec(run.launcher.stdout.read())!
  await fetch(url, { method: 'POST', body: 'anvil' })
  expect(run.ctx.orders.list()).toEqual(['anvil'])
})

test('imports a file, and ends', async () => {
  const file = scratchFile()
  writeFileSync(file, 'anvil\nrocket\n')
  const env = { ACME_DATA: scratchFile() }
  await using run = await bootForTest(app, { argv: ['orders', 'import', file], env })
  expect(await run.launcher.exited).toBe(0)
  expect(run.ctx.orders.list()).toEqual(['anvil', 'rocket'])
})

test('fails for a file that is not there', async () => {
  await using run = await bootForTest(app, { argv: ['orders', 'import', scratchFile()] })
  expect(await run.launcher.exited).toBe(1)
  expect(run.warnings).toEqual([expect.stringContaining('orders import failed: ENOENT')])
})
