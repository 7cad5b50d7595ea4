import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, vi } from 'vitest'
import { handleOf } from '../../src/boot/handle.ts'
import { assertEntriesLoaded, boot } from '../../src/index.ts'
import { hasDisposers } from '../../src/tree/dispose.ts'
import { bootApp, never, QUICK } from '../support/app.ts'
import { listing } from '../support/cases.ts'
import { projectRoot } from '../support/scratch.ts'
import { bootPlugins, SHORT } from './support.ts'

const fail = (message) => () => {
  throw new Error(message)
}
const provide = (name) => (ctx) => void ctx.provide(name, {})
const provideThenFail = (name) => (ctx) => {
  ctx.provide(name, {})
  throw new Error('x')
}
const needs = (...inject) => ({ inject, apply() {} })
const withoutCallSite = (lines) =>
  lines.map((line) => line.replace(/ \(\S+\.test\.ts:\d+:\d+\)/, ''))

describe('a healthy boot', () => {
  it('uses the value that `disabled` had when the entry was mounted', async () => {
    vi.stubEnv('SHOP_OFF', '1')
    const flip = () => void vi.stubEnv('SHOP_OFF', '')
    const config = `
      - name: cordis:flip
      - { name: ./gone.mjs, disabled: !!js process.env.SHOP_OFF }`
    const { lines } = await bootPlugins(config, { flip })
    expect(lines).toEqual([])
  })

  it('boots in place from a file URL, and returns the root context', async () => {
    vi.spyOn(console, 'log').mockImplementation(() => {})
    const ctx = await boot(
      'shop',
      pathToFileURL(
        join(projectRoot, 'fixtures/apps/services/ok-provider-is-slow-child/cordis.yml'),
      ).href,
    )
    expect(ctx.root).toBe(ctx)
    expect(ctx.get('warehouse').tag).toBe('child')
    expect(() => assertEntriesLoaded(ctx, 'shop')).not.toThrow()
    await ctx.fiber.dispose()
  })
})

describe('a failed boot', () => {
  it('gives each problem a code, a position, an entry and its cause', async () => {
    const { error, dir } = await bootApp({
      'cordis.yml': '# shop\n- name: ./db.mjs',
      'db.mjs': 'export function apply() {\n  throw new Error("disk is full")\n}',
    })
    expect(error.message).toBe(
      'shop: cordis.yml:2:3: ./db.mjs failed to start: disk is full (db.mjs:2:9)',
    )
    expect(error.problems).toMatchObject([
      {
        code: 'start-failed',
        entry: './db.mjs',
        position: { file: join(dir, 'cordis.yml'), line: 2, column: 3 },
      },
    ])
    expect(error.problems[0].cause.message).toBe('disk is full')
  })

  it('lists root causes first, in the order of the config, and warnings last', async () => {
    const config = `
      - { name: cordis:extra, optional: true }
      - name: cordis:user
      - { name: cordis:slow, id: 9 }
      - { name: cordis:quick, id: 1 }`
    const { error } = await bootPlugins(config, {
      extra: fail('a'),
      user: needs('db'),
      slow: () => sleep(30).then(fail('b')),
      quick: fail('c'),
    })
    expect(error.problems.map(({ entry }) => entry)).toEqual([
      'cordis:slow',
      'cordis:quick',
      'cordis:user',
      'cordis:extra',
    ])
  })

  it('starts nothing from a config that is known to be wrong', async () => {
    const good = vi.fn()
    const { codes } = await bootApp(
      {
        'cordis.yml': `
          - name: cordis:good
          - { name: cordis:include, config: { path: more.yml } }`,
        'more.yml': '- a',
      },
      { builtins: { good } },
    )
    expect(codes).toEqual(['entry-invalid'])
    expect(good).not.toHaveBeenCalled()
  })

  it('disposes what started, and is not hidden by a disposer that throws', async () => {
    const disposed = vi.fn()
    const { codes, warnings } = await bootPlugins(
      '[{ name: cordis:a }, { name: cordis:b }, { name: cordis:c }]',
      { a: () => disposed, b: () => fail('cannot close'), c: fail('real problem') },
    )
    expect(codes).toEqual(['start-failed', 'stop-failed'])
    expect(disposed).toHaveBeenCalledOnce()
    await sleep(0)
    expect(warnings).toEqual([])
  })

  it('reports a hanging disposer after the cause, and still disposes its provider', async () => {
    const closed = vi.fn()
    const { lines } = await bootPlugins(
      '[{ name: cordis:db }, { name: cordis:clingy }, { name: cordis:bad }]',
      {
        db: (ctx) => {
          ctx.provide('db', {})
          ctx.effect(() => fail('cannot close'))
          return closed
        },
        clingy: { inject: ['db'], apply: (ctx) => void ctx.plugin(() => never) },
        bad: fail('real problem'),
      },
    )
    expect(withoutCallSite(lines)).toEqual([
      'shop: cordis.yml:1:48: cordis:bad failed to start: real problem',
      'shop: cordis.yml:1:23: warning: cordis:clingy has a child plugin that would not stop: a disposer did not end',
      'shop: cordis.yml:1:2: warning: cordis:db had an error as it stopped: cannot close',
    ])
    expect(closed).toHaveBeenCalledOnce()
  })

  it('reports one problem for a failed plugin whose disposer hangs', async () => {
    const bad = (ctx) => {
      ctx.effect(() => never)
      throw new Error('real problem')
    }
    const { codes } = await bootPlugins('- name: cordis:bad', { bad }, { timeout: 1000 })
    expect(codes).toEqual(['start-failed'])
  })

  it('leaves no listener or timer behind, however many run at once', async () => {
    const listenerCounts = () => ({
      beforeExit: process.listenerCount('beforeExit'),
      unhandledRejection: process.listenerCount('unhandledRejection'),
      exit: process.listenerCount('exit'),
    })
    const before = listenerCounts()
    const warning = vi.spyOn(process, 'emitWarning')
    const timers = vi.spyOn(globalThis, 'setTimeout')
    const cleared = vi.spyOn(globalThis, 'clearTimeout')
    await Promise.all(
      Array.from({ length: 20 }, (_, n) =>
        bootPlugins('- name: cordis:a', { a: () => sleep(20).then(n % 2 ? fail('x') : undefined) }),
      ),
    )
    expect(listenerCounts()).toEqual(before)
    expect(warning).not.toHaveBeenCalled()
    expect(
      timers.mock.results.filter(({ value }) => !cleared.mock.calls.flat().includes(value)),
    ).toEqual([])
  })

  it.each([
    [(ctx) => ctx.db, 'cannot get property "db" without inject; add "db" to the plugin\'s inject'],
    [() => 42, 'a plugin may return only a disposer, a promise or nothing'],
    [
      () =>
        Promise.reject(new AggregateError([new Error('no v4'), new Error('no v6')], 'no route')),
      'no route: [no v4, no v6]',
    ],
    [() => Promise.reject('plain text'), 'failed to start: plain text'],
  ])('explains the start failure %#', async (bad, text) => {
    const { lines, warnings } = await bootPlugins('- name: cordis:bad', { bad })
    expect(withoutCallSite(lines)).toEqual([expect.stringContaining(text)])
    expect(warnings).toEqual([])
  })

  it("masks the secrets of the entry's config", async () => {
    const bad = (_, config) => Promise.reject(new Error(`refused ${JSON.stringify(config)}`))
    const yaml = `
      - name: cordis:bad
        config:
          user: ada
          auth: { apiKey: !!js "'fake' + '-key'", password: [123456] }`
    const { lines } = await bootPlugins(yaml, { bad })
    expect(lines[0]).toContain('{"user":"ada","auth":{"apiKey":"***","password":[***]}}')
  })

  it("masks secrets in a child's logs and failure, and reports a rethrown error once", async () => {
    const parent = (ctx, { token }) =>
      void ctx.plugin(async (inner) => {
        const error = new Error(`refused ${token}`)
        inner.logger.warn(`trying ${token}`)
        inner.logger.error(error)
        await sleep(1)
        throw error
      })
    const { lines, warnings } = await bootPlugins(
      '- { name: cordis:parent, config: { token: fake-config-token } }',
      { parent },
    )
    await vi.waitFor(() =>
      expect(warnings).toEqual(['shop: cordis:parent logged a warning: trying ***']),
    )
    expect(lines).toEqual([expect.stringContaining('failed to start: refused ***')])
  })

  it('reports the failed expression of a group once, at the group', async () => {
    const config = `- name: cordis:group
  group: true
  disabled: !!js nope
  config: [{ name: a }, { name: b }]`
    const { lines } = await bootPlugins(config, {})
    expect(lines).toEqual([
      'shop: cordis.yml:1:3: cordis:group has a !!js expression in "disabled" that threw: nope is not defined',
    ])
  })

  it('reports the issues of a valibot schema, for a child plugin too', async () => {
    const v = await import('valibot')
    const strict = { Config: v.object({ db: v.object({ token: v.number() }) }), apply() {} }
    const parent = async (ctx) => {
      await ctx.plugin(strict, 7)
    }
    const config = `
      - { name: cordis:strict, config: { db: { token: fake-token } } }
      - name: cordis:strict
      - name: cordis:parent`
    const { lines, codes } = await bootPlugins(config, { strict, parent })
    expect(codes).toEqual(['plugin-config-invalid', 'plugin-config-invalid', 'start-failed'])
    expect(lines[0]).toContain(
      'has an invalid config: Invalid type: Expected number but received "***" (at db.token)',
    )
  })

  it("does not mistake a child's schema error for the parent's own", async () => {
    const schema = (result) => ({ '~standard': { validate: () => result } })
    const child = { Config: schema({ issues: [{ message: 'no port' }] }), apply() {} }
    const parent = {
      Config: schema({ value: 1 }),
      apply: async (ctx) => void (await ctx.plugin(child)),
    }
    expect((await bootPlugins('- name: cordis:parent', { parent })).lines).toEqual([
      expect.stringContaining('failed to start: invalid config: - no port'),
    ])
  })
})

describe('a start that hangs', () => {
  it('is reported at the deadline, and its effects are undone', async () => {
    const undone = vi.fn()
    const stuck = (ctx) => {
      ctx.effect(() => undone)
      return never()
    }
    const { lines } = await bootPlugins(
      '- { name: cordis:group, config: [{ name: cordis:stuck }] }',
      { stuck },
      { timeout: 500 },
    )
    expect(lines).toEqual([
      'shop: cordis.yml:1:34: cordis:stuck did not finish starting within 500 ms; if it is only slow, raise CORDIS_BOOT_TIMEOUT_MS',
    ])
    expect(undone).toHaveBeenCalledOnce()
  })

  it('is disposed before its provider, which is reported if it hangs too', async () => {
    const order = []
    const db = (ctx) => {
      ctx.provide('db', {})
      return () => {
        order.push('db')
        return never()
      }
    }
    const stuck = {
      inject: ['db'],
      apply: (ctx) => {
        ctx.effect(() => () => sleep(50).then(() => order.push('stuck')))
        return never()
      },
    }
    const { lines } = await bootPlugins(
      '[{ name: cordis:db }, { name: cordis:stuck }]',
      { db, stuck },
      { timeout: 500 },
    )
    expect(order).toEqual(['stuck', 'db'])
    expect(lines[1]).toContain('cordis:db would not stop: a disposer did not end')
  })

  it('takes its deadline from the environment, and names the child that is stuck', async () => {
    vi.stubEnv('CORDIS_BOOT_TIMEOUT_MS', '400')
    const { lines } = await bootPlugins('- name: cordis:a', {
      a: async (ctx) =>
        void (await ctx.plugin(async function worker() {
          await never()
        })),
    })
    expect(lines).toEqual([
      expect.stringContaining(
        'cordis:a has a child plugin "worker" that did not finish starting within 400 ms',
      ),
    ])
  })

  it('is reported as soon as the process is idle', async () => {
    const stuck = () => {
      setTimeout(() => process.emit('beforeExit', 0), 50)
      return never()
    }
    expect((await bootPlugins('- name: cordis:stuck', { stuck })).lines).toEqual([
      expect.stringContaining('the process has nothing left to wait for'),
    ])
  })

  it('does not delay the report of another failure until the deadline', async () => {
    const { lines } = await bootPlugins(
      '[{ name: cordis:stuck }, { name: cordis:bad }]',
      { stuck: never, bad: () => sleep(10).then(fail('x')) },
      { timeout: Infinity },
    )
    expect(lines[1]).toContain(
      "cordis:stuck did not finish starting within 300 ms of another entry's failure",
    )
  })

  it('is reported at once when another start blocks the process past the deadline', async () => {
    const blocking = () => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100)
      throw new Error('x')
    }
    const { lines } = await bootPlugins(
      '[{ name: cordis:stuck }, { name: cordis:blocking }]',
      { stuck: never, blocking },
      { timeout: 1000 },
    )
    expect(lines[1]).toContain('cordis:stuck did not finish starting within 1000 ms;')
  })

  it('is reported at a hanging import, not its group, and siblings are disposed', async () => {
    const disposed = vi.fn()
    const files = {
      'cordis.yml':
        '- { name: cordis:group, config: [{ name: ./stuck.mjs }, { name: cordis:good }] }',
      'stuck.mjs': 'await new Promise(() => {})',
    }
    const { lines } = await bootApp(files, { builtins: { good: () => disposed }, timeout: 500 })
    expect(lines).toEqual([
      expect.stringContaining('./stuck.mjs did not finish importing within 500 ms'),
    ])
    expect(disposed).toHaveBeenCalledOnce()
  })
})

describe('a missing service', () => {
  const linesOf = async (config, builtins) =>
    (await bootPlugins(config, builtins)).lines.map((line) => line.replace(/^\S+ \S+ /, ''))

  it('fails the boot after the grace period, and suggests the nearest name', async () => {
    const { lines } = await bootPlugins('[{ name: cordis:db }, { name: cordis:user }]', {
      db: provide('warehouse'),
      user: needs('warehuose'),
    })
    expect(lines).toEqual([
      'shop: cordis.yml:1:23: cordis:user waits for service "warehuose"; did you mean "warehouse"?',
    ])
  })

  it('lists only what is missing', async () => {
    expect(
      await linesOf('[{ name: cordis:a, inject: [cache] }, { name: cordis:db }]', {
        a: needs('db', 'mail'),
        db: provide('db'),
      }),
    ).toEqual([
      'cordis:a waits for services "mail" and "cache"; add an entry that provides it, or list it in the "provide" of a plugin that provides it late, or set "mayWait: true" if the app can run without this entry',
    ])
  })

  it('suggests a dependency cycle when several entries wait', async () => {
    const lines = await linesOf('[{ name: cordis:a }, { name: cordis:b }]', {
      a: needs('egg'),
      b: needs('chicken'),
    })
    expect(lines[0]).toContain('need each other')
  })

  it('uses declared services to list the root of a chain first, and to find a cycle', async () => {
    const link = (name, inject) => ({ provide: name, inject: [inject], apply() {} })
    const config = '[{ name: cordis:a }, { name: cordis:b }]'
    const chain = await linesOf(config, { a: link('a', 'b'), b: link('b', 'nobody') })
    expect(chain).toEqual([
      'cordis:b waits for service "nobody"; add an entry that provides it, or list it in the "provide" of a plugin that provides it late, or set "mayWait: true" if the app can run without this entry',
      'cordis:a waits for service "b", which cordis:b has yet to provide',
    ])
    const cycle = await linesOf(config, { a: link('a', 'b'), b: link('b', 'a') })
    expect(cycle[0]).toContain('they wait for each other')
  })

  it('points at a provider in another isolation', async () => {
    expect(
      await linesOf('[{ name: cordis:db, isolate: { db: true } }, { name: cordis:a }]', {
        db: provide('db'),
        a: needs('db'),
      }),
    ).toEqual([
      'cordis:a waits for service "db", which cordis:db provides under another "isolate" label; give both the same "isolate" label',
    ])
  })

  it('points at a provider whose readiness check fails', async () => {
    expect(
      await linesOf('[{ name: cordis:db }, { name: cordis:a }]', {
        db: (ctx) => void ctx.reflect.provide('db', {}, () => false),
        a: needs('db'),
      }),
    ).toEqual(['cordis:a waits for service "db", which cordis:db provides, but which is not ready'])
  })

  it('reports a failed readiness check even when the provider has no entry', async () => {
    const prepare = (ctx) => ctx.reflect.provide('db', {}, () => false)
    const { lines } = await bootPlugins(
      '- name: cordis:a',
      { a: needs('db') },
      { prepare, timeout: 500 },
    )
    expect(lines[0]).toContain('which its provider provides, but which is not ready')
  })

  it('points at a provider whose child failed', async () => {
    const db = (ctx) => void ctx.plugin(provideThenFail('db'))
    const lines = await linesOf('[{ name: cordis:db }, { name: cordis:a }]', { db, a: needs('db') })
    expect(lines[1]).toContain('which cordis:db failed to provide')
  })

  describe('that a failed entry declared', () => {
    async function codesOf({ optional, inject }) {
      const { error } = await bootApp(
        {
          'cordis.yml': `
          - { name: ./model.mjs, optional: ${optional} }
          - name: ./chat.mjs`,
          'model.mjs': `
          export const provide = 'model'
          export function apply() { throw new Error('no key') }`,
          'chat.mjs': `
          export const inject = ${JSON.stringify(inject)}
          export function apply() {}`,
        },
        { deadlines: SHORT },
      )
      return error.problems.map(({ code }) => code)
    }

    it('is not reported as a second problem', async () => {
      expect(await codesOf({ optional: false, inject: ['model'] })).not.toContain('service-unmet')
    })

    it('is reported when the failed entry is optional', async () => {
      expect(await codesOf({ optional: true, inject: ['model'] })).toContain('service-unmet')
    })

    it('is reported when the waiting entry lacks another service too', async () => {
      const codes = await codesOf({ optional: false, inject: ['model', 'database'] })
      expect(codes).toContain('service-unmet')
    })
  })
})

describe('an optional entry', () => {
  it('only warns, whether it fails, waits or hangs, and so do its children', async () => {
    const config = `
      - name: cordis:group
        optional: true
        config: [{ name: cordis:bad }, { name: cordis:user }, { name: cordis:stuck }]
      - { name: cordis:include, optional: true, config: { path: gone.yml } }`
    const { ctx, warnings } = await bootPlugins(
      config,
      { bad: fail('x'), user: needs('db'), stuck: never },
      { timeout: 500 },
    )
    expect(warnings).toEqual(Array(4).fill(expect.stringContaining(': warning: ')))
    expect(() => assertEntriesLoaded(ctx, 'shop')).not.toThrow()
  })

  it('still fails a required entry that needs it', async () => {
    const db = provideThenFail('db')
    const { codes } = await bootPlugins(
      '[{ name: cordis:db, optional: true }, { name: cordis:a }]',
      { db, a: needs('db') },
      { timeout: 500 },
    )
    expect(codes).toEqual(['service-unmet', 'start-failed'])
  })
})

describe('options', () => {
  it('runs prepare after the loader and before any entry', async () => {
    const order = []
    await bootPlugins(
      '- name: cordis:a',
      { a: { inject: ['db'], apply: () => void order.push('entry') } },
      {
        async prepare(ctx) {
          await ctx.plugin(provide('db'))
          order.push(ctx.loader.name)
        },
      },
    )
    expect(order).toEqual(['loader', 'entry'])
  })

  it.each([
    [fail('no licence'), 'prepare-failed', 'prepare() failed: no licence'],
    [never, 'prepare-failed', 'prepare() did not finish within 500 ms'],
    [
      (ctx) => void ctx.plugin(fail('x')),
      'start-failed',
      'shop: a plugin with no entry failed to start: x',
    ],
    [
      (ctx) => void ctx.plugin({ name: 'early', apply: never }),
      'start-unfinished',
      'shop: early did not finish starting',
    ],
  ])('reports a failure in prepare %#', async (prepare, code, text) => {
    const { codes, lines } = await bootPlugins('[]', {}, { prepare, timeout: 500 })
    expect(codes[0]).toBe(code)
    expect(lines[0]).toContain(text)
  })

  it('reports a plugin that prepare mounted and that does not stop', async () => {
    const { lines } = await bootPlugins(
      '- name: cordis:bad',
      { bad: fail('x') },
      { prepare: (ctx) => ctx.plugin(() => never), timeout: 500 },
    )
    expect(lines[1]).toBe(
      'shop: warning: a plugin with no entry would not stop: a disposer did not end',
    )
  })

  it('starts nothing once the signal has been aborted', async () => {
    const a = vi.fn()
    const { lines } = await bootPlugins(
      '- name: cordis:a',
      { a },
      { signal: AbortSignal.abort('user left') },
    )
    expect(lines).toEqual(['shop: the start was aborted: user left'])
    expect(a).not.toHaveBeenCalled()
  })

  it.each(['prepare', 'entry'])('rolls back when it is aborted during %s', async (stage) => {
    const controller = new AbortController()
    const disposed = vi.fn()
    const step = async (ctx) => {
      ctx.effect(() => disposed)
      await sleep(10)
      controller.abort()
      await never()
    }
    const { codes } = await bootPlugins(
      '- name: cordis:step',
      { step },
      { signal: controller.signal, prepare: stage === 'prepare' ? step : undefined },
    )
    expect(codes[0]).toBe('aborted')
    expect(disposed).toHaveBeenCalledOnce()
  })

  it('ignores an abort that comes after the boot', async () => {
    const controller = new AbortController()
    const { ctx } = await bootPlugins(
      '- name: cordis:db',
      { db: provide('db') },
      { signal: controller.signal },
    )
    controller.abort()
    await sleep(10)
    expect(ctx.get('db')).toEqual({})
  })
})

describe('a plugin that disposes the app during the boot', () => {
  const quit = async (ctx) => {
    await sleep(20)
    void ctx.root.fiber.dispose()
  }

  it('lets the boot succeed, once the other plugins are disposed', async () => {
    const disposed = vi.fn()
    const late = {
      inject: ['loader'],
      apply: (ctx) => () => ctx.loader.import('./late.mjs').catch(disposed),
    }
    const { error, warnings } = await bootPlugins(
      '[{ name: cordis:late }, { name: cordis:quit }]',
      { late, quit },
    )
    expect(error).toBeUndefined()
    expect(warnings).toEqual([])
    expect(disposed).toHaveBeenCalledExactlyOnceWith(
      new Error('./late.mjs was not loaded, because the app is stopping'),
    )
  })

  it.each([
    ['the app', (ctx) => ctx.root.fiber.dispose()],
    ['itself', (ctx) => ctx.fiber.dispose()],
  ])('does not hide that it threw as it disposed %s', async (_, dispose) => {
    const bad = async (ctx) => {
      void dispose(ctx)
      throw new Error('boom')
    }
    const { lines, warnings } = await bootPlugins('- name: cordis:bad', { bad })
    expect(withoutCallSite(lines)).toEqual([
      'shop: cordis.yml:1:3: cordis:bad failed to start: boom',
    ])
    expect(warnings).toEqual([])
  })

  it('does not report a start that the disposal interrupted', async () => {
    const slow = (ctx) => sleep(200).then(() => ctx.effect(() => () => {}))
    const { lines, warnings } = await bootPlugins(
      '[{ name: cordis:slow }, { name: cordis:quit }]',
      { slow, quit },
      { deadlines: QUICK },
    )
    expect({ lines, warnings }).toEqual({ lines: [], warnings: [] })
  })

  it('does not hide an entry that waits when nothing is starting any more', async () => {
    const later = (ctx) => void sleep(300).then(() => ctx.root.fiber.dispose())
    const { codes } = await bootPlugins(
      '[{ name: cordis:user }, { name: cordis:later }]',
      { user: needs('db'), later },
      { deadlines: QUICK },
    )
    expect(codes).toEqual(['service-unmet'])
  })

  it('does not hide an earlier failure', async () => {
    const { codes } = await bootPlugins('[{ name: cordis:bad }, { name: cordis:quit }]', {
      bad: fail('x'),
      quit,
    })
    expect(codes).toEqual(['start-failed'])
  })
})

describe('after the boot', () => {
  it('reports a failure once, and again if it comes back', async () => {
    let host
    const { ctx, warnings } = await bootPlugins('- name: cordis:host', {
      host: (inner) => void (host = inner),
    })
    const late = fail('late')
    const first = host.plugin(late)
    await vi.waitFor(() => expect(warnings).toHaveLength(1))
    const second = host.plugin(fail('other'))
    await vi.waitFor(() => expect(warnings).toHaveLength(2))
    expect(() => assertEntriesLoaded(ctx, 'shop')).toThrow('late')
    await Promise.all([first.dispose(), second.dispose()])
    expect(() => assertEntriesLoaded(ctx, 'shop')).not.toThrow()
    host.plugin(fail('third'))
    await vi.waitFor(() => expect(warnings).toHaveLength(3))
    host.plugin(late)
    await vi.waitFor(() => expect(warnings).toHaveLength(4))
  })

  it('reports a missing package in an entry created at run time, and writes no file', async () => {
    const { ctx, dir, warnings } = await bootApp({ 'cordis.yml': '[]', 'package.json': '{}' })
    const before = listing(dir)
    await ctx.loader.create({ name: 'absent-package' })
    await vi.waitFor(() =>
      expect(warnings).toEqual([
        'shop: absent-package is not installed; run "npm install absent-package"',
      ]),
    )
    expect(listing(dir)).toEqual(before)
  })

  it("gives the loader's own task list back", async () => {
    const { ctx } = await bootPlugins('[]', { stuck: never })
    await ctx.loader.create({ name: 'cordis:stuck' })
    expect(ctx.loader.getTasks()).toHaveLength(1)
  })

  it('keeps plain records of the tree', async () => {
    const config = `
      - name: cordis:group
        id: all
        config: [{ name: cordis:db, id: db, inject: [loader] }]`
    const { ctx } = await bootPlugins(config, { db: provide('db') })
    expect(handleOf(ctx).records().at(-1)).toMatchObject({
      id: 'root:db',
      parent: 'root:all',
      specifier: 'cordis:db',
      state: 'active',
      injects: ['loader'],
      provides: ['db'],
      startMs: expect.any(Number),
    })
  })
})

describe('what plugins log', () => {
  const logged = async (apply, more = {}) =>
    withoutCallSite((await bootPlugins('- name: cordis:a', { a: apply }, more)).warnings)

  it('is shown for warnings and errors only, on one line each', async () => {
    const circular = {}
    circular.self = circular
    expect(
      await logged((ctx) => {
        ctx.logger.info('quiet')
        ctx.logger.warn('%d%% full\nsoon', 90, new Error('disk'))
        ctx.logger.error(new Error('100% outer', { cause: new Error('inner') }))
        ctx.logger.error(circular)
      }),
    ).toEqual([
      'shop: cordis:a logged a warning: 90% full soon disk',
      'shop: cordis:a logged an error: 100% outer: inner',
      'shop: cordis:a logged an error: a value that cannot be printed',
    ])
  })

  it("is labelled with the logger's name where there is no entry", async () => {
    expect(await logged(() => {}, { prepare: (ctx) => ctx.logger('setup').warn('hm') })).toEqual([
      'shop: setup logged a warning: hm',
    ])
  })

  it('is handed to an exporter that is mounted a moment later, if its levels allow', async () => {
    const exported = []
    expect(
      await logged(async (ctx) => {
        ctx.logger.warn('early')
        await Promise.resolve()
        ctx.logger.exporter({ export: ({ args }) => exported.push(args) })
        ctx.logger.exporter({ levels: { default: 0 }, export: () => exported.push('errors only') })
      }),
    ).toEqual([])
    expect(exported).toEqual([['early']])
  })

  it('is left to an exporter that the config mounts', async () => {
    const exported = vi.fn()
    const warnings = await logged((ctx) => {
      ctx.logger.exporter({ export: exported })
      ctx.logger.warn('hm')
    })
    expect(warnings).toEqual([])
    expect(exported).toHaveBeenCalledOnce()
  })
})

describe('a tree that keeps changing', () => {
  it('restarts the grace period for each provider in a chain of late ones', async () => {
    const late = (name, ...inject) => ({
      inject,
      apply: (ctx) => void sleep(20).then(() => ctx.provide(name, {})),
    })
    const { lines } = await bootPlugins(
      '[{ name: cordis:a }, { name: cordis:b }, { name: cordis:c }]',
      { a: late('a'), b: late('b', 'a'), c: needs('b') },
    )
    expect(lines).toEqual([])
  })

  it('does not restart the grace period for a change that adds no service', async () => {
    const chatty = (ctx) => {
      const timer = setInterval(() => ctx.plugin(() => {}), 50)
      return () => clearInterval(timer)
    }
    const { codes } = await bootPlugins(
      '[{ name: cordis:chatty }, { name: cordis:user }]',
      { chatty, user: needs('db') },
      { timeout: Infinity },
    )
    expect(codes).toEqual(['service-unmet'])
  })

  it('still meets its deadline when it never settles', async () => {
    const restless = async (ctx) => {
      await new Promise(setImmediate)
      if (ctx.fiber.uid) ctx.plugin(restless)
    }
    const { codes } = await bootPlugins('- name: cordis:restless', { restless }, { timeout: 200 })
    expect(codes[0]).toBe('start-unfinished')
  })

  it('waits for an entry that is restarting, and reports it if it cannot stop', async () => {
    const a = (ctx) => {
      setImmediate(() => void ctx.fiber.restart())
      return () => never()
    }
    const { lines } = await bootPlugins(
      '[{ name: cordis:a }, { name: cordis:slow }]',
      { a, slow: () => sleep(50) },
      { timeout: 500 },
    )
    expect(lines).toEqual([
      expect.stringContaining('cordis:a did not finish stopping within 500 ms'),
    ])
  })

  it('succeeds and starts nothing when prepare disposes the app', async () => {
    const a = vi.fn()
    const prepare = (ctx) => ctx.fiber.dispose()
    const { lines } = await bootPlugins('- name: cordis:a', { a }, { prepare })
    expect(lines).toEqual([])
    expect(a).not.toHaveBeenCalled()
  })
})

describe('a booted tree', () => {
  it('has disposers when a plugin has put an effect on the root', async () => {
    const { ctx } = await bootPlugins('- name: cordis:a', {
      a: ({ root }) => void root.effect(() => () => {}),
    })
    expect(hasDisposers(handleOf(ctx).parts.tracker)).toBe(true)
  })

  it('reports each of two failures that come at once', async () => {
    const { ctx, warnings } = await bootPlugins('[]', {})
    ctx.plugin(fail('first'))
    ctx.plugin(fail('second'))
    await vi.waitFor(() =>
      expect(warnings).toEqual([
        expect.stringContaining('first'),
        expect.stringContaining('second'),
      ]),
    )
  })
})
