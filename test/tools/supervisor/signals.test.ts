import { isatty } from 'node:tty'
import { expect, it, vi } from 'vitest'
import { eventually, foreign, isRunning, superviseHere } from './support.ts'

vi.mock('node:tty', { spy: true })

/** A command that logs each signal, and goes on. */
const STUBBORN = foreign(`
  setInterval(() => {}, 1000)
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => log({ stopped: signal }))`)

function onTerminal(command) {
  vi.mocked(isatty).mockReturnValue(true)
  return superviseHere({}, { command, stopTimeout: 600_000 })
}

it('leaves Ctrl-C to the terminal, ignores its relay, and kills on a second one', async () => {
  const app = onTerminal(STUBBORN)
  const { pid } = await app.start(1)
  process.kill(pid, 'SIGINT')
  app.proc.emit('SIGINT')
  app.proc.emit('SIGINT')
  await eventually(() => expect(app.stops()).toHaveLength(1))
  await eventually(() => {
    app.proc.emit('SIGINT')
    expect(isRunning(pid)).toBe(false)
  })
  expect(await app.done).toBe(130)
  expect(app.stops()).toHaveLength(1)
})

it('stops on SIGHUP once the terminal is gone, however often that comes', async () => {
  const app = onTerminal(undefined)
  await app.start(1)
  vi.mocked(isatty).mockReturnValue(false)
  app.proc.emit('SIGHUP')
  app.proc.emit('SIGHUP')
  expect(await app.done).toBe(129)
  expect(app.stops()).toHaveLength(1)
})

it('signals the app if the process exits first, and stops on SIGQUIT', async () => {
  vi.mocked(isatty).mockReturnValue(false)
  const app = superviseHere({}, { command: STUBBORN, stopTimeout: 600_000 })
  await app.start(1)
  app.proc.emit('exit')
  await eventually(() => expect(app.stops()).toMatchObject([{ stopped: 'SIGTERM' }]))
  app.proc.emit('SIGQUIT')
  expect(await app.done).toBe(131)
})
