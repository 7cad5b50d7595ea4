import { expect, it, onTestFinished, vi } from 'vitest'
import { importPlugin } from '../../src/boot/import-plugin.ts'
import { ImportQueue } from '../../src/boot/import-queue.ts'

it('runs few imports at once, in their order, and goes on after a failure', async () => {
  const queue = new ImportQueue()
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
  expect({ order, most }).toEqual({ order: numbers, most: 16 })
})

it('is not held up by imports that never end, and then leaves no timer', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const queue = new ImportQueue()
  for (let count = 0; count < 40; count++) void queue.run(() => new Promise(() => {}))
  const sources = { builtins: {}, installs: [], queue }
  const last = importPlugin('data:text/javascript,export function apply() {}', 'file:///', sources)
  await vi.advanceTimersByTimeAsync(40)
  expect(await last).toMatchObject({ plugin: expect.anything() })
  expect(vi.getTimerCount()).toBe(0)
})
