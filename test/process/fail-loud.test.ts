import { EventEmitter } from 'node:events'
import { Writable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { runningTreeOf } from '../../src/boot/running.ts'
import { BootError, installFailLoud } from '../../src/index.ts'
import { bootApp, bootPlugins, never } from '../support/app.ts'
import { fakeProcess } from '../support/fake-process.ts'

const problem = (message) => ({ code: 'sample', severity: 'error', message })
const placeless = (message) => Object.assign(new Error(message), { stack: '' })

/** The least that `installFailLoud` can work with. */
function smallFake(stderr) {
  const written = []
  const proc = Object.assign(new EventEmitter(), {
    stderr: stderr ?? { write: (text) => written.push(text) },
    exit: vi.fn(),
  })
  const uninstall = installFailLoud('shop', proc)
  onTestFinished(uninstall)
  return { proc, written, uninstall }
}

afterEach(() => void vi.useRealTimers())

describe('with nothing booted', () => {
  it.each([
    ['unhandledRejection', placeless('lost'), 'shop: unhandled rejection: lost\n'],
    ['unhandledRejection', undefined, 'shop: unhandled rejection: no reason given\n'],
    ['uncaughtException', placeless('two\nlines'), 'shop: uncaught exception: two lines\n'],
    [
      'uncaughtException',
      new BootError('other', [problem('a'), problem('b')]),
      'shop: a\nshop: b\n',
    ],
  ])('prints and exits 1 at once on %s %#', (event, thrown, text) => {
    const { proc, written } = smallFake()
    proc.emit(event, thrown)
    expect([written.join(''), proc.exit.mock.calls]).toEqual([text, [[1]]])
  })

  it('keeps status 1 when something calls process.exit(0) on the way out', () => {
    const { proc } = smallFake()
    proc.emit('uncaughtException', 'x')
    proc.emit('exit', 0)
    expect(proc.exitCode).toBe(1)
  })

  it('lets the first failure win', () => {
    const { proc, written } = smallFake()
    proc.emit('unhandledRejection', 'first')
    proc.emit('uncaughtException', 'second')
    expect([written, proc.exit.mock.calls]).toEqual([['shop: unhandled rejection: first\n'], [[1]]])
  })

  it('adds labelled stack lines under CORDIS_DEBUG', () => {
    vi.stubEnv('CORDIS_DEBUG', '1')
    const { proc, written } = smallFake()
    proc.emit('uncaughtException', new Error('x'))
    expect(written[1]).toMatch(/^shop: at .*fail-loud\.test\.ts/)
  })

  it('removes every listener with the last uninstaller, which may be called twice', () => {
    const { proc, uninstall } = smallFake()
    const second = installFailLoud('shop', proc)
    uninstall()
    uninstall()
    expect(proc.listenerCount('uncaughtException')).toBe(1)
    second()
    expect(proc.eventNames()).toEqual([])
  })

  it('takes the real process by default', () => {
    const before = process.listenerCount('unhandledRejection')
    const uninstall = installFailLoud('shop')
    const during = process.listenerCount('unhandledRejection')
    uninstall()
    expect([during, process.listenerCount('unhandledRejection')]).toEqual([before + 1, before])
  })
})

describe('a slow stderr', () => {
  it('gets the whole line before the exit', async () => {
    const taken = []
    const { proc } = smallFake(
      new Writable({
        write: (chunk, _, done) => void sleep(20).then(() => done(void taken.push(String(chunk)))),
      }),
    )
    proc.emit('uncaughtException', 'x')
    expect(proc.exit).not.toHaveBeenCalled()
    await vi.waitFor(() => expect(proc.exit).toHaveBeenCalledWith(1))
    expect(taken.join('')).toBe('shop: uncaught exception: x\n')
  })

  it('that never drains does not hang the process', () => {
    vi.useFakeTimers()
    const { proc } = smallFake({ write: () => false })
    proc.emit('uncaughtException', 'x')
    expect(proc.exit).not.toHaveBeenCalled()
    vi.runAllTimers()
    expect(proc.exit.mock.calls).toEqual([[1]])
  })

  it.each([
    () => {
      throw new Error('closed')
    },
    (...args) => args[1](),
  ])('that throws or calls back at once still ends in one exit %#', (write) => {
    const { proc } = smallFake({ write })
    proc.emit('uncaughtException', 'x')
    expect(proc.exit.mock.calls).toEqual([[1]])
  })
})

describe('with a booted tree', () => {
  const failing = () => Promise.reject(placeless('late'))

  async function booted(apply = (_value) => {}) {
    const fake = fakeProcess([], 'shop')
    let host
    const app = await bootPlugins('- name: cordis:host', { host: (ctx) => apply((host = ctx)) })
    return { ...fake, ...app, host }
  }

  it('disposes it before the exit', async () => {
    const disposed = vi.fn()
    const { proc, exited } = await booted(() => () => sleep(10).then(disposed))
    proc.emit('unhandledRejection', 'x')
    expect([(await exited).status, disposed.mock.calls.length]).toEqual([1, 1])
  })

  it.each([
    [
      '- name: ./a.mjs',
      'shop: cordis.yml:1:3: uncaught exception in ./a.mjs: stray (a.mjs:1:64)\n',
    ],
    ['[{ name: ./a.mjs }, { name: ./a.mjs }]', 'shop: uncaught exception: stray (a.mjs:1:64)\n'],
  ])(
    'names the entry that a stray error came from, where only one can be meant: %s',
    async (config, line) => {
      const { proc, exited } = fakeProcess([], 'shop')
      const { ctx } = await bootApp({
        'cordis.yml': config,
        'a.mjs':
          'export const apply = (ctx) => void ctx.on("make-error", () => (new Error("stray")))',
      })
      proc.emit('uncaughtException', ctx.bail('make-error'))
      expect((await exited).stderr).toBe(line)
    },
  )

  it('leaves alone a tree that has ended', async () => {
    const { proc, ctx, exited } = await booted()
    await ctx.fiber.dispose()
    await sleep(0)
    proc.emit('unhandledRejection', 'x')
    expect([(await exited).status, runningTreeOf(ctx).wasStopped]).toEqual([1, false])
  })

  it("prints a child's failure once, when it is also an unhandled rejection", async () => {
    const { proc, host, exited, warnings } = await booted()
    await host
      .plugin(failing)
      .await()
      .catch((error) => proc.emit('unhandledRejection', error))
    expect([(await exited).stderr, warnings]).toEqual([
      expect.stringMatching(/^shop: cordis.yml:1:3: .* late; .*\n$/),
      [],
    ])
  })

  it.each([
    ['is still failed', () => {}, 1],
    ['was failed when the app was disposed', ({ ctx }) => ctx.fiber.dispose(), 1],
    ['was disposed', ({ child }) => child.dispose(), undefined],
  ])('ends with the right status when a plugin %s', async (_, then, exitCode) => {
    const { proc, host, ctx, warnings, output } = await booted()
    const child = host.plugin(failing)
    await vi.waitFor(() => expect(warnings).toHaveLength(1))
    await then({ ctx, child })
    proc.emit('exit', 0)
    expect([proc.exitCode, output.stderr]).toEqual([exitCode, ''])
  })

  it('lets no bad disposer hide why the boot failed', async () => {
    const { proc, exited } = fakeProcess([], 'shop')
    const rude = () => () => {
      proc.emit('unhandledRejection', 'from a disposer')
      return sleep(10)
    }
    const { error } = await bootPlugins('[{ name: cordis:rude }, { name: cordis:failing }]', {
      rude,
      failing,
    })
    proc.emit('uncaughtException', error)
    expect((await exited).stderr).toBe(
      'shop: cordis.yml:1:25: cordis:failing failed to start: late\nshop: unhandled rejection: from a disposer\n',
    )
  })

  it('stops a boot that is under way', async () => {
    const { proc, exited } = fakeProcess([], 'shop')
    const { lines } = await bootPlugins('- name: cordis:stuck', {
      stuck: () =>
        sleep(5)
          .then(() => proc.emit('unhandledRejection', 'x'))
          .then(never),
    })
    expect(lines[0]).toBe('shop: the boot was stopped')
    expect((await exited).stderr).toBe(
      'shop: unhandled rejection: x\nshop: cordis.yml:1:3: warning: cordis:stuck would not stop: it is still starting\n',
    )
  })
})
