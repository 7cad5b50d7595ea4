import { stripVTControlCharacters } from 'node:util'
import { beforeEach, expect, it, vi } from 'vitest'
import * as chat from '../../src/agent/plugins/chat.ts'
import { historyModel, modelOf, start, until } from './support.ts'

beforeEach(() => void vi.stubEnv('TERM', 'xterm'))

async function terminal(model = historyModel()) {
  const app = await start([model.plugin, chat], { stdinIsTTY: true, stdoutIsTTY: true })
  const screen = () => stripVTControlCharacters(app.seen.stdout).replaceAll('\r', '')
  const shows = (text) => until(() => expect(screen()).toBe(text))
  await shows('> ')
  return { ...app, ...model, screen, shows, type: (keys) => app.stdin.write(keys) }
}

it('prompts, edits the line and recalls earlier ones', async () => {
  const { type, screen, signals } = await terminal()
  type('\r')
  type('bx\x7f\x01a\r')
  await until(() => expect(screen()).toMatch(/\[ab\]\n> $/))
  type('\x1b[A\r')
  await until(() => expect(screen()).toMatch(/\[ab\|\[ab\]\|ab\]\n> $/))
  expect(signals).toHaveLength(2)
})

it('takes a long paste at either end of the line', async () => {
  const { type, screen } = await terminal()
  const [head, tail] = ['a🙂'.repeat(60), 'z'.repeat(2000)]
  type(`${tail}\x01${head}\r`)
  await until(() => expect(screen()).toContain(`[${head}${tail}]`))
})

it('keeps pasted lines for their own prompts', async () => {
  const { type, shows, seen } = await terminal()
  type('a\r\nb\nc')
  await shows('> a\n[a]\n> b\n[a|[a]|b]\n> c')
  expect(seen.exits).toEqual([])
})

it('cancels the turn and typed-ahead input at Ctrl-C, and keeps the partial answer', async () => {
  const { type, shows, signals, seen } = await terminal()
  type('wait\r')
  await shows('> wait\nthinking')
  type('dropped\r')
  type('\x03on\r')
  await shows('> wait\nthinking\n> on\n[wait|thinking|on]\n> ')
  expect(signals.map((signal) => signal.aborted)).toEqual([true, false])
  expect(seen.exits).toEqual([])
})

it('shows nothing that the model says after Ctrl-C', async () => {
  const late = modelOf(async function* (_, signal) {
    await new Promise((resolve) => signal.addEventListener('abort', resolve))
    yield 'too late'
  })
  const { type, shows, seen } = await terminal({ plugin: late })
  type('x\r')
  await shows('> x\n')
  type('\x03')
  await shows('> x\n> ')
  expect(seen.warnings).toEqual([])
})

it('carries on after a model error', async () => {
  const { type, shows, seen } = await terminal()
  type('fail\rb\r')
  await shows('> fail\n> b\n[b]\n> ')
  expect(seen).toMatchObject({ warnings: ['out of credit'], exits: [] })
})

it.each([
  ['Ctrl-C', '\x03', 130],
  ['Ctrl-D', '\x04', 0],
])('exits at %s when idle, on a new line and out of raw mode', async (_, key, status) => {
  const { type, shows, seen, stdin } = await terminal()
  type(key)
  await shows('> \n')
  expect(seen.exits).toEqual([status])
  expect(stdin.setRawMode.mock.calls).toEqual([[true], [false]])
})

it('answers first when Ctrl-D comes during a turn', async () => {
  const { type, shows, seen } = await terminal()
  type('a\r\x04')
  await shows('> a\n[a]\n> \n')
  expect(seen.exits).toEqual([0])
})

it('aborts the turn when disposed, and does not ask the process to exit', async () => {
  const { type, shows, fibers, seen, signals } = await terminal()
  type('wait\rnext\r')
  await shows('> wait\nthinking')
  await fibers[1].dispose()
  await shows('> wait\nthinking\n')
  expect(signals.map((signal) => signal.aborted)).toEqual([true])
  expect(seen.exits).toEqual([])
})
