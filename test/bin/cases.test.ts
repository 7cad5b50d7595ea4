import { format } from 'node:util'
import { expect, it, vi } from 'vitest'
import { cases, expectOutcome, layOut, listing } from '../support/cases.ts'
import { startCli, workIn } from '../support/cli.ts'

it.each(cases.filter(({ needsProcess }) => !needsProcess))('$name', async (expected) => {
  const { dir, args, env } = layOut(expected)
  const before = listing(dir)
  workIn(dir, env)
  const { proc, started, exited } = startCli(...args)
  vi.spyOn(console, 'log').mockImplementation(
    (...all) => void proc.stdout.write(`${format(...all)}\n`),
  )
  // A real process would now have nothing left to do, and end.
  void started.then((ctx) => ctx?.fiber.dispose())

  expectOutcome(expected, await exited)
  expect(listing(dir)).toEqual(before)
})
