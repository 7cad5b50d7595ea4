import { join } from 'node:path'
import { expect, it } from 'vitest'
import { argumentsFor, layOut, listing, processCases, timeoutFor } from '../support/cases.ts'
import { scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'

it.each(processCases)('cordis-boot run: $name', async (expected) => {
  const { dir, config } = layOut(expected)
  const before = listing(dir)
  const { status, stdout, stderr } = await runBin('cordis-boot', argumentsFor(expected, config), {
    cwd: dir,
    env: {
      HOME: join(scratch(), 'home'),
      CORDIS_BOOT_TIMEOUT_MS: timeoutFor(expected, '4000'),
      ...expected.setup?.env,
    },
  })
  const lines = stderr.split('\n').filter(Boolean)
  const needsPosition = expected.located ?? expected.outcome === 'fail'

  expect(
    {
      status,
      missingText: [
        ...expected.stderr.filter((text) => !stderr.includes(text)),
        ...expected.stdout.filter((text) => !stdout.includes(text)),
      ],
      leaks: (expected.absent ?? []).filter((text) => (stdout + stderr).includes(text)),
      unlabelled: lines.filter((line) => !line.startsWith('cordis-boot: ')),
      missingPosition: needsPosition && !/\.(ya?ml|json):\d+/.test(stderr),
    },
    stderr.slice(0, 1000),
  ).toEqual({
    status: expected.outcome === 'fail' ? 1 : 0,
    missingText: [],
    leaks: [],
    unlabelled: [],
    missingPosition: false,
  })
  expect(lines.length).toBeLessThanOrEqual(expected.lines ?? 4)
  expect(listing(dir)).toEqual(before)
})
