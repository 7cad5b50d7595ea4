import { EventEmitter } from 'node:events'
import { Writable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { handleOf } from '../src/boot/handle.ts'
import { WORKER_MARK } from '../src/fail-loud.ts'
import { BootError, installFailLoud } from '../src/index.ts'
import { bootApp, bootPlugins, never } from './support/app.ts'
import { fakeProcess } from './support/fake-process.ts'

const problem = (message) => ({ code: 'sample', severity: 'error', message })
const stacklessError = (message) => Object.assign(new Error(message), { stack: '' })

/** The smallest fake process that `installFailLoud` accepts. */
function minimalProcess(stderr) {
  const written = []
  const proc = Object.assign(new EventEmitter(), {
    stderr: stderr ?? { write: (text) => written.push(text) },
    exits: [],
    exit: (status) => proc.exits.push(status),
  })
  const uninstall = installFailLoud('shop', proc)
  onTestFinished(uninstall)
  return { proc, written, uninstall }
}

afterEach(() => void vi.useRealTimers())

describe('installFailLoud with nothing booted', () => {
  it("leaves an error to Node in a standard command's worker, whose parent prints it", () => {
    vi.stubEnv(WORKER_MARK, String(process.ppid))
    expect(minimalProcess().proc.eventNames()).toEqual([])
  })

  it.each([
    ['unhandledRejection', stacklessError('lost'), 'shop: unhandled rejection: lost\n'],
    ['unhandledRejection', undefined, 'shop: unhandled rejection: no reason given\n'],
    ['uncaughtException', stacklessError('two\nlines'), 'shop: uncaught exception: two lines\n'],
    [
      'uncaughtException',
      new BootError('other', [problem('a'), problem('b')]),
      'shop: a\nshop: b\n',
    ],
  ])('prints and exits 1 at once on %s %#', (event, thrown, text) => {
    const { proc, written } = minimalProcess()
    proc.emit(event, thrown)
    expect(written.join('')).toEqual(text)
    expect(proc.exits).toEqual([1])
  })

  it('keeps status 1 when something calls process.exit(0) on the way out', () => {
    const { proc } = minimalProcess()
    proc.emit('uncaughtException', 'x')
    proc.emit('exit', 0)
    expect(proc.exitCode).toBe(1)
  })

  it('reports only the first failure', () => {
    const { proc, written } = minimalProcess()
    proc.emit('unhandledRejection', 'first')
    proc.emit('uncaughtException', 'second')
    expect(written).toEqual(['shop: unhandled rejection: first\n'])
    expect(proc.exits).toEqual([1])
  })

  it('adds labelled stack lines under CORDIS_DEBUG', () => {
    vi.stubEnv('CORDIS_DEBUG', '1')
    const { proc, written } = minimalProcess()
    proc.emit('uncaughtException', new Error('x'))
    expect(written[1]).toMatch(/^shop: at .*fail-loud\.test\.ts/)
  })

  it('removes every listener with the last uninstaller, which may be called twice', () => {
    const { proc, uninstall } = minimalProcess()
    const second = installFailLoud('shop', proc)
    uninstall()
    uninstall()
    expect(proc.listenerCount('uncaughtException')).toBe(1)
    second()
    expect(proc.eventNames()).toEqual([])
  })

  it('uses the real process by default', () => {
    const before = process.listenerCount('unhandledRejection')
    const uninstall = installFailLoud('shop')
    const during = process.listenerCount('unhandledRejection')
    uninstall()
    const after = process.listenerCount('unhandledRejection')
    expect({ during, after }).toEqual({ during: before + 1, after: before })
  })
})

describe('a slow stderr', () => {
  it('gets the whole line before the exit', async () => {
    const taken = []
    const { proc } = minimalProcess(
      new Writable({
        write(chunk, _, done) {
          setTimeout(() => {
            taken.push(String(chunk))
            done()
          }, 20)
        },
      }),
    )
    proc.emit('uncaughtException', 'x')
    expect(proc.exits).toEqual([])
    await vi.waitFor(() => expect(proc.exits).toEqual([1]), 30_000)
    expect(taken.join('')).toBe('shop: uncaught exception: x\n')
  })

  it('that never drains does not hang the process', () => {
    vi.useFakeTimers()
    const { proc } = minimalProcess({ write: () => false })
    proc.emit('uncaughtException', 'x')
    expect(proc.exits).toEqual([])
    vi.runAllTimers()
    expect(proc.exits).toEqual([1])
  })

  it.each([
    () => {
      throw new Error('closed')
    },
    (...args) => args[1](),
  ])('that throws or calls back at once still ends in one exit %#', (write) => {
    const { proc } = minimalProcess({ write })
    proc.emit('uncaughtException', 'x')
    expect(proc.exits).toEqual([1])
  })
})

describe('installFailLoud with a booted tree', () => {
  const failing = () => Promise.reject(stacklessError('late'))

  async function booted(apply = (_value) => {}) {
    const fake = fakeProcess([], 'shop')
    let host
    const app = await bootPlugins('- name: cordis:host', { host: (ctx) => apply((host = ctx)) })
    return { ...fake, ...app, host }
  }

  it('disposes the tree before it exits', async () => {
    let disposals = 0
    const { proc, exited } = await booted(() => () => sleep(10).then(() => disposals++))
    proc.emit('unhandledRejection', 'x')
    expect((await exited).status).toBe(1)
    expect(disposals).toBe(1)
  })

  it.each([
    [
      '- name: ./a.mjs',
      'shop: cordis.yml:1:3: uncaught exception in ./a.mjs: stray (a.mjs:1:64)\n',
    ],
    ['[{ name: ./a.mjs }, { name: ./a.mjs }]', 'shop: uncaught exception: stray (a.mjs:1:64)\n'],
  ])(
    'names the entry that an uncaught error came from, if unambiguous: %s',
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

  it('does not stop a tree that is already disposed', async () => {
    const { proc, ctx, exited } = await booted()
    await ctx.fiber.dispose()
    await sleep(0)
    proc.emit('unhandledRejection', 'x')
    expect((await exited).status).toBe(1)
    expect(handleOf(ctx).wasStopped).toBe(false)
  })

  it("prints a child's failure once, when it is also an unhandled rejection", async () => {
    const { proc, host, exited, warnings } = await booted()
    await host
      .plugin(failing)
      .await()
      .catch((error) => proc.emit('unhandledRejection', error))
    expect((await exited).stderr).toMatch(/^shop: cordis.yml:1:3: .* late; .*\n$/)
    expect(warnings).toEqual([])
  })

  it.each([
    ['is still failed', () => {}, 1],
    ['was failed when the app was disposed', ({ ctx }) => ctx.fiber.dispose(), 1],
    ['was disposed', ({ child }) => child.dispose(), undefined],
  ])('ends with the right status when a plugin %s', async (_, then, exitCode) => {
    const { proc, host, ctx, warnings, output } = await booted()
    const child = host.plugin(failing)
    await vi.waitFor(() => expect(warnings).toHaveLength(1), 30_000)
    await then({ ctx, child })
    proc.emit('exit', 0)
    expect(proc.exitCode).toEqual(exitCode)
    expect(output.stderr).toBe('')
  })

  it('reports why the boot failed ahead of an error from a disposer', async () => {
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
    // Before Node 24, so that the line names no entry on any Node.
    vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node: '20.19.0' })
    const { proc, exited } = fakeProcess([], 'shop')
    const { lines } = await bootPlugins('- name: cordis:stuck', {
      stuck: () =>
        sleep(5)
          .then(() => proc.emit('unhandledRejection', 'x'))
          .then(never),
    })
    expect(lines[0]).toBe('shop: the start was aborted')
    expect((await exited).stderr).toBe(
      'shop: unhandled rejection: x\nshop: cordis.yml:1:3: warning: cordis:stuck would not stop: it is still starting\n',
    )
  })
})

it('puts back a handler that a plugin removes, until it is uninstalled', async () => {
  const { proc, uninstall } = minimalProcess()
  proc.removeAllListeners()
  await sleep(0)
  expect(proc.eventNames()).toEqual(expect.arrayContaining(['unhandledRejection', 'exit']))
  uninstall()
  await sleep(0)
  expect(proc.eventNames()).toEqual([])
})

it('reports a failed boot even where a domain takes the exception', () => {
  const { proc, written } = minimalProcess()
  proc.hasUncaughtExceptionCaptureCallback = () => true
  proc.emit('uncaughtExceptionMonitor', new Error('the domain handles this'))
  proc.emit('uncaughtExceptionMonitor', new BootError('shop', [problem('cold')]))
  expect(written).toEqual(['shop: cold\n'])
})

it.each([
  ['bun', 'Bun'],
  ['deno', 'Deno'],
])('says on %s that only Node is supported', (key, name) => {
  vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, [key]: '2.0.0' })
  expect(minimalProcess().written).toEqual([
    `shop: warning: this is ${name}, and only Node is supported\n`,
  ])
})

describe('the entry behind a stray error', () => {
  it('is the one whose code it began in, and the line names the other too', async () => {
    const { proc, exited } = fakeProcess([], 'shop')
    const { ctx } = await bootApp({
      'cordis.yml': '- name: ./a.mjs\n- name: ./b.mjs',
      'a.mjs': 'export const apply = (ctx) => void ctx.provide("db", () => new Error("no query"))',
      'b.mjs': 'export const apply = (ctx) => void ctx.provide("ask", () => ctx.get("db")())',
    })
    proc.emit('uncaughtException', ctx.get('ask')())
    expect((await exited).stderr).toContain(
      ':2:3: uncaught exception in ./b.mjs, which called ./a.mjs',
    )
  })

  it('is known on Node 24 even when the stack shows none', async () => {
    vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node: '24.0.0' })
    const { proc, exited } = fakeProcess([], 'shop')
    const web = () => void setTimeout(() => proc.emit('uncaughtException', 'EADDRINUSE'), 50)
    await bootPlugins('- name: cordis:web', { web })
    expect((await exited).stderr).toContain('uncaught exception in cordis:web: EADDRINUSE')
  })
})

describe('process.exit during the boot', () => {
  async function linesAfter(config, status) {
    const { proc, output } = fakeProcess([], 'shop')
    const names = { 'process.exit': () => proc.emit('exit', status) }
    await bootApp(
      {
        'cordis.yml': config,
        'a.mjs':
          'export const apply = async (ctx) => { await new Promise((done) => setTimeout(done, 30)); ctx.get("exit")() }',
      },
      {
        builtins: { slow: () => sleep(200) },
        prepare: (ctx) => ctx.provide('exit', names['process.exit']),
      },
    )
    return output.stderr
  }

  it('names the caller and what had not started', async () => {
    expect(await linesAfter('- name: ./a.mjs\n- name: cordis:slow', 0)).toMatch(
      /^shop: cordis.yml:1:3: warning: .\/a.mjs called process.exit\(0\) .*, before cordis:slow had started\n$/,
    )
  })

  it('says nothing of a lone command that ends well', async () => {
    const config = '- name: ./a.mjs\n- { name: cordis:slow, inject: [web], mayWait: true }'
    expect(await linesAfter(config, 0)).toBe('')
  })

  it('is reported even when the stack shows no entry, and not after the boot', async () => {
    const { proc, output } = fakeProcess([], 'shop')
    const names = { 'process.exit': () => proc.emit('exit', 3) }
    await bootPlugins(
      '- name: cordis:slow',
      { slow: () => sleep(100) },
      { prepare: () => void setTimeout(names['process.exit'], 30) },
    )
    names['process.exit']()
    expect(output.stderr).toMatch(/^shop: something called process.exit\(3\)[^\n]*\n$/)
  })

  it('is an error with any other status', async () => {
    expect(await linesAfter('- name: ./a.mjs', 3)).toMatch(/:3: .\/a.mjs called process.exit\(3\)/)
  })
})

it('stays the first to hear of a rejection', async () => {
  const { proc, written } = minimalProcess()
  let heard
  proc.prependListener('exit', () => {})
  proc.prependListener('unhandledRejection', () => (heard = [...written]))
  await sleep(0)
  proc.emit('unhandledRejection', 'lost')
  expect(heard).toEqual(['shop: unhandled rejection: lost\n'])
})
