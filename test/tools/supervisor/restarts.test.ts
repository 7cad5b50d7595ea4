import { expect, it } from 'vitest'
import { DEADLINES } from '../../../src/system/wait.ts'
import { RestartPolicy } from '../../../src/tools/supervisor/restarts.ts'

const ending = (status, uptime = 10, hasBooted?) => ({ status, signal: null, uptime, hasBooted })
const crash = (uptime = 10) => ending(1, uptime, true)
const failedBoot = ending(1, 60_000, false)
const eight = (restarts, end) => Array.from({ length: 8 }, () => restarts.afterExit(end))

it('doubles the delay, and gives up at the eighth short run', () => {
  const verdicts = eight(new RestartPolicy(false, DEADLINES), crash())
  expect(verdicts.slice(0, -1).map(({ delay }) => delay)).toEqual([
    100, 200, 400, 800, 1600, 3200, 6400,
  ])
  expect(verdicts.at(-1)).toMatchObject({
    next: 'exit',
    status: 1,
    problem: { code: 'crash-loop' },
  })
})

it('restarts at once on status 75, but counts it towards a crash loop', () => {
  const verdicts = eight(new RestartPolicy(true, DEADLINES), ending(75))
  expect(verdicts.slice(0, -1).map(({ delay }) => delay)).toEqual([0, 0, 0, 0, 0, 0, 0])
  expect(verdicts.at(-1).status).toBe(1)
  expect(verdicts.at(-1).delay).toBeUndefined()
})

it('starts the count again after a steady run, or a restart that was asked for', () => {
  const restarts = new RestartPolicy(false, DEADLINES)
  const delayAfter = (end) => restarts.afterExit(end).delay
  expect([crash(), crash(), crash(10_000), crash()].map(delayAfter)).toEqual([100, 200, 100, 200])
  restarts.noteRequestedRestart()
  expect(delayAfter(crash())).toBe(100)
})

it.each([
  [false, 'exit'],
  [true, 'wait-for-edit'],
])('counts failed boots however slow they are (watching: %s)', (watches, next) => {
  const restarts = new RestartPolicy(watches, DEADLINES)
  restarts.afterExit(crash())
  expect(
    eight(restarts, failedBoot)
      .map((verdict) => verdict.next)
      .slice(5, 7),
  ).toEqual(['restart', next])
})

it.each([
  ['a bin that never got ready', failedBoot, 'exit'],
  ['another program that ran for under a second', ending(1, 999), 'exit'],
  ['another program that ran for a second', ending(1, 1000), 'restart'],
  ['an app that SIGINT killed', { ...crash(), status: null, signal: 'SIGINT' }, 'exit'],
])('decides whether to restart after the first run of %s', (_, end, next) => {
  expect(new RestartPolicy(false, DEADLINES).afterExit(end).next).toBe(next)
})

it.each([
  [crash(), 'restart'],
  [failedBoot, 'exit'],
])('retries a boot after SIGHUP only if one has succeeded before (%#)', (stopped, next) => {
  const restarts = new RestartPolicy(false, DEADLINES)
  restarts.noteRequestedRestart(stopped)
  expect(restarts.afterExit(failedBoot).next).toBe(next)
})
