import { expect, it } from 'vitest'
import { cases, layOut, listing } from '../../support/cases.ts'
import { runCli, workIn } from '../../support/cli.ts'
import { runBin } from '../../support/spawn.ts'

const checked = cases.filter(({ check }) => check)

it.each(checked)('check --boot on $name', async (expected) => {
  const { dir, config, env } = layOut(expected)
  const before = listing(dir)

  const { status, stdout, stderr } = await runBin('cordis-boot', ['check', config, '--boot'], {
    cwd: dir,
    env,
  })
  expect(status, stderr).toBe(expected.outcome === 'ok' ? 0 : 1)
  expect(expected.stderr.filter((text) => !stderr.includes(text))).toEqual([])
  expect((expected.absent ?? []).filter((text) => (stdout + stderr).includes(text))).toEqual([])
  expect(listing(dir)).toEqual(before)
})

// Without a boot it cannot find every fault, but it must not refuse a healthy app.
it.each(checked.filter(({ outcome }) => outcome === 'ok'))('check passes $name', async (app) => {
  const { dir, config, env } = layOut(app)
  const before = listing(dir)
  workIn(dir, env)
  expect(await runCli('check', config)).toMatchObject({ status: 0 })
  expect(listing(dir)).toEqual(before)
})
