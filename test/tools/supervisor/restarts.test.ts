import { expect, it } from 'vitest'
import { DEADLINES } from '../../../src/system/deadlines.ts'
import { Restarts } from '../../../src/tools/supervisor/restarts.ts'

const ending = (status, uptime = 10, ...steps) => ({
  status,
  signal: null,
  uptime,
  steps: new Set(steps),
})
const crash = (uptime = 10) => ending(1, uptime, 'booting', 'ready')
const failedBoot = ending(1, 60_000, 'booting')
const eight = (restarts, end) => Array.from({ length: 8 }, () => restarts.after(end))

it('doubles the delay, and gives up at the eighth short run', () => {
  const verdicts = eight(new Restarts(false, DEADLINES), crash())
  expect(verdicts.slice(0, -1).map(({ delay }) => delay)).toEqual([
    100, 200, 400, 800, 1600, 3200, 6400,
  ])
  expect(verdicts.at(-1)).toMatchObject({ next: 'end', status: 1, problem: { code: 'crash-loop' } })
})

it('restarts at once on status 75, but counts it towards a crash loop', () => {
  const verdicts = eight(new Restarts(true, DEADLINES), ending(75))
  expect(verdicts.slice(0, -1).map(({ delay }) => delay)).toEqual([0, 0, 0, 0, 0, 0, 0])
  expect(verdicts.at(-1).status).toBe(1)
  expect(verdicts.at(-1).delay).toBeUndefined()
})

it('starts the count again after a steady run, or a restart that was asked for', () => {
  const restarts = new Restarts(false, DEADLINES)
  const delayAfter = (end) => restarts.after(end).delay
  expect([crash(), crash(), crash(10_000), crash()].map(delayAfter)).toEqual([100, 200, 100, 200])
  restarts.asked()
  expect(delayAfter(crash())).toBe(100)
})

it.each([
  [false, 'end'],
  [true, 'await-edit'],
])('counts failed boots however slow they are (watching: %s)', (watches, next) => {
  const restarts = new Restarts(watches, DEADLINES)
  restarts.after(crash())
  expect(
    eight(restarts, failedBoot)
      .map((verdict) => verdict.next)
      .slice(5, 7),
  ).toEqual(['restart', next])
})

it.each([
  ['a bin that never got ready', failedBoot, 'end'],
  ['another program that ran for under a second', ending(1, 999), 'end'],
  ['another program that ran for a second', ending(1, 1000), 'restart'],
  ['an app that SIGINT killed', { ...crash(), status: null, signal: 'SIGINT' }, 'end'],
])('decides whether to restart after the first run of %s', (_, end, next) => {
  expect(new Restarts(false, DEADLINES).after(end).next).toBe(next)
})

it.each([
  [crash(), 'restart'],
  [failedBoot, 'end'],
])('retries a boot after SIGHUP only if one has succeeded before (%#)', (stopped, next) => {
  const restarts = new Restarts(false, DEADLINES)
  restarts.asked(stopped)
  expect(restarts.after(failedBoot).next).toBe(next)
})
