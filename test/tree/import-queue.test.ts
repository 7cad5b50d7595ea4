import { readFileSync } from 'node:fs'
import { expect, it, onTestFinished, vi } from 'vitest'
import { importPlugin } from '../../src/tree/imports/import-plugin.ts'
import { ImportQueue } from '../../src/tree/imports/import-queue.ts'

vi.mock('node:fs', { spy: true })

function queueUnder(limits) {
  vi.mocked(readFileSync).mockReturnValueOnce(limits)
  return new ImportQueue()
}

it.each([
  ['Max open files   512   512   files', 32],
  ['Max open files   1048576   1048576   files', 100],
  ['', 16],
])('under %j runs %i imports at once, in order, past any failure', async (limits, atOnce) => {
  const queue = queueUnder(limits)
  const order = []
  let running = 0
  let most = 0
  const numbers = Array.from({ length: 100 }, (_, number) => number)
  const load = async (number) => {
    order.push(number)
    most = Math.max(most, ++running)
    await Promise.resolve()
    running--
    if (number % 2) throw new Error('broken')
  }
  await Promise.allSettled(numbers.map((number) => queue.run(() => load(number))))
  expect({ order, most }).toEqual({ order: numbers, most: atOnce })
})

it('is not held up by imports that never end, and then leaves no timer', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const queue = queueUnder('')
  for (let count = 0; count < 40; count++) void queue.run(() => new Promise(() => {}))
  const sources = { builtins: {}, fallbackUrls: [], queue }
  const last = importPlugin('data:text/javascript,export function apply() {}', 'file:///', sources)
  await vi.advanceTimersByTimeAsync(40)
  expect(await last).toMatchObject({ plugin: expect.anything() })
  expect(vi.getTimerCount()).toBe(0)
})

it('when timed, lets no import begin while the last one keeps the thread busy', async () => {
  const queue = new ImportQueue(true)
  const [first, second] = [{}, {}]
  async function work() {
    for (let step = 0; step < 8; step++) {
      for (const end = Date.now() + 10; Date.now() < end;);
      await new Promise(setImmediate)
    }
  }
  await Promise.all([queue.run(work, first), queue.run(async () => {}, second)])
  expect(second.began).toBeGreaterThanOrEqual(first.ended)
})
