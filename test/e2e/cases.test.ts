import { expect, it } from 'vitest'
import { cases, expectOutcome, layOut, listing } from '../support/cases.ts'
import { runBin } from '../support/spawn.ts'

it.each(cases)('$name', async (expected) => {
  const { dir, args, env } = layOut(expected)
  const before = listing(dir)
  expectOutcome(expected, await runBin('cordis-boot', args, { cwd: dir, env }))
  expect(listing(dir)).toEqual(before)
})
