import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, it, vi } from 'vitest'
import { nextTurn } from '../../src/system/wait.ts'
import { bootPlugins } from '../boot/support.ts'
import { never, QUICK } from '../support/app.ts'

const plain = () => {}
const broken = () => {
  throw new Error('no disk')
}

/** Each way in which a plugin waits for the tree to be up, and then does `work`. */
const RUNNERS = {
  'loader.await()': (work) => ({
    inject: ['loader'],
    apply: (ctx) => void ctx.loader.await().then(() => work(ctx)),
  }),
  'an inject that awaits the loader': (work) => ({
    inject: { loader: { await: true } },
    apply: (ctx) => void work(ctx),
  }),
  'a child that awaits the loader': (work) => ({
    inject: ['loader'],
    apply: (ctx) =>
      void ctx.plugin(async (inner) => {
        await inner.loader.await()
        work(ctx)
      }),
  }),
  'an effect that awaits the loader': (work) => ({
    inject: ['loader'],
    apply: (ctx) =>
      void ctx.effect(async () => {
        await ctx.loader.await()
        work(ctx)
      }),
  }),
}

const PLUGINS = {
  plain,
  broken,
  parent: (ctx) => void ctx.plugin(broken),
  effect: (ctx) => void ctx.effect(async () => broken()),
  hen: { provide: 'hen', inject: ['egg'], apply: plain },
  egg: { provide: 'egg', inject: ['hen'], apply: plain },
  brokenDb: { provide: 'db', apply: broken },
  lateDb: (ctx) => void setTimeout(() => ctx.provide('db', {}), 20),
  handler: async (ctx) => {
    const child = ctx.plugin(broken)
    await child.await().catch(() => child.dispose())
  },
  legacy: (ctx) => void ctx.on('ready', plain),
}

describe.each(Object.entries(RUNNERS))('a plugin that uses %s', (_, runnerOf) => {
  async function run(config, options = {}) {
    const work = vi.fn()
    const builtins = { ...PLUGINS, runner: runnerOf(work) }
    const result = await bootPlugins(`- name: cordis:runner\n${config}`, builtins, options)
    await nextTurn()
    return { ...result, worked: work.mock.calls.length }
  }

  it.each([
    ['- name: cordis:broken', ['start-failed']],
    ['- name: ./gone.mjs', ['module-missing']],
    ['- name: cordis:parent', ['child-failed']],
    ['- name: cordis:effect', ['effect-failed']],
    ['- { name: cordis:plain, inject: [shell] }', ['service-unmet']],
    ['- name: cordis:hen\n- name: cordis:egg', ['service-unmet', 'service-unmet']],
    ['- { name: cordis:plain, disabled: !!js nobody }', ['expression-failed']],
    ['- { name: cordis:plain, disabled: !!js String(false) }', ['disabled-by-text']],
  ])('does no work, and is not blamed, beside %j', async (config, codes) => {
    expect(await run(config)).toMatchObject({ codes, worked: 0, warnings: [] })
  })

  it('does no work while an entry waits for what a failed optional entry declared', async () => {
    const config =
      '- { name: cordis:brokenDb, optional: true }\n- { name: cordis:plain, inject: [db] }'
    expect(await run(config)).toMatchObject({ codes: ['service-unmet', 'start-failed'], worked: 0 })
  })

  it('does no work in a strict tree that has a warning', async () => {
    expect(await run('- name: cordis:legacy', { strict: true })).toMatchObject({
      codes: ['cordis-3-form'],
      worked: 0,
    })
  })

  it.each([
    '- name: cordis:plain',
    '- { name: cordis:broken, optional: true }',
    '- { name: ./gone.mjs, optional: true }',
    '- { name: cordis:plain, inject: [shell], optional: true }',
    '- { name: cordis:plain, inject: [shell], mayWait: true }',
    '- name: cordis:lateDb\n- { name: cordis:plain, inject: [db] }',
    '- name: cordis:handler',
  ])('works once beside %j', async (config) => {
    expect(await run(config)).toMatchObject({ codes: [], worked: 1 })
  })

  it('may provide a service afterwards, if it names it', async () => {
    const runner = runnerOf((ctx) => ctx.provide('index', {}))
    const config = '- name: cordis:runner\n- { name: cordis:plain, inject: [index] }'
    const named = await bootPlugins(config, { plain, runner: { ...runner, provide: 'index' } })
    expect(named.codes).toEqual([])
    const { lines } = await bootPlugins(config, { plain, runner })
    expect(lines).toEqual([expect.stringContaining('list it in the "provide"')])
  })

  it('is not the first line when what it declared is awaited in a failing tree', async () => {
    const runner = { ...runnerOf((ctx) => ctx.provide('index', {})), provide: 'index' }
    const { lines } = await bootPlugins(
      '- name: cordis:runner\n- { name: cordis:user, inject: [index] }\n- { name: cordis:plain, inject: [shell] }',
      { plain, user: plain, runner },
    )
    expect(lines).toEqual([expect.stringContaining('cordis:plain waits for service "shell"')])
  })
})

it('starts each of several plugins that await the loader, once', async () => {
  const apply = vi.fn(async () => {})
  const runner = { inject: { loader: { await: true } }, apply: async () => apply() }
  const { codes } = await bootPlugins('- name: cordis:runner\n'.repeat(5), { runner })
  expect([codes, apply.mock.calls.length]).toEqual([[], 5])
})

it('blames a plugin that awaits the loader when only an optional entry hangs', async () => {
  const { lines } = await bootPlugins(
    '- name: cordis:runner\n- { name: cordis:never, optional: true }',
    { runner: RUNNERS['an inject that awaits the loader'](plain), never },
    { timeout: 300 },
  )
  expect(lines[0]).toContain('cordis:runner waits for service "loader"')
})

it('keeps nobody waiting once the tree has come up', async () => {
  const { ctx } = await bootPlugins('- name: cordis:plain', PLUGINS)
  await ctx.loader.create({ name: 'cordis:broken' })
  await expect(ctx.loader.await()).resolves.toBeUndefined()
})

describe('what plugins log in a failing tree', () => {
  const talker = (ctx) => {
    ctx.logger.warn('the disk is nearly full')
    return () => ctx.logger.warn('stopped in the middle of a job')
  }

  it('comes after the cause, and leaves out what the rollback caused', async () => {
    const { codes, warnings } = await bootPlugins('- name: cordis:talker\n- name: cordis:broken', {
      talker,
      broken,
    })
    expect([codes, warnings]).toEqual([['start-failed'], []])
    await nextTurn()
    expect(warnings).toEqual(['shop: cordis:talker logged a warning: the disk is nearly full'])
  })
})

describe('an effect that is rejected during its start', () => {
  const rejecting = (ctx) => ctx.effect(async () => broken())

  it('is no failure if the plugin awaits and catches it later', async () => {
    const plugin = async (ctx) => {
      const effect = rejecting(ctx)
      await nextTurn()
      await nextTurn()
      await effect.then(undefined, plain)
    }
    expect(await bootPlugins('- name: cordis:plugin', { plugin })).toMatchObject({
      codes: [],
      warnings: [],
    })
  })

  it.each([
    ['effect-failed', (hang) => hang],
    ['child-failed', (hang) => (ctx) => void ctx.plugin(hang)],
  ])('is the cause, as %s, of a start that then hangs', async (code, wrap) => {
    const plugin = wrap((ctx) => (rejecting(ctx), never()))
    const { codes, lines } = await bootPlugins(
      '- name: cordis:plugin',
      { plugin },
      { timeout: 300 },
    )
    expect([codes, lines[0]]).toEqual([[code], expect.stringContaining('no disk')])
  })
})

describe.each(Object.entries(RUNNERS))(
  '%s, beside a child that is still starting',
  (_, runnerOf) => {
    async function boot(end) {
      const order = []
      async function child() {
        await sleep(30)
        order.push('child')
        end()
      }
      const { codes } = await bootPlugins('[name: cordis:runner, name: cordis:parent]', {
        runner: runnerOf(() => order.push('work')),
        parent: (ctx) => void ctx.plugin(child),
      })
      await nextTurn()
      return { codes, order }
    }

    it('goes on after it', async () => {
      expect(await boot(plain)).toEqual({ codes: [], order: ['child', 'work'] })
    })

    it('does no work if it fails', async () => {
      expect(await boot(broken)).toEqual({ codes: ['child-failed'], order: ['child'] })
    })
  },
)

it.each([(ctx) => ctx, (ctx) => ctx.root])(
  'lets a child ask through another context %#',
  async (pick) => {
    const parent = {
      inject: ['loader'],
      apply: (ctx) =>
        void ctx.plugin(async () => void (await sleep(10).then(() => pick(ctx).loader.await()))),
    }
    expect((await bootPlugins('- name: cordis:parent', { parent })).lines).toEqual([])
  },
)

describe('a child that waits for the loader through an event', () => {
  const deadlines = { ...QUICK, children: 20, afterFailure: 100 }
  async function boot(more) {
    const work = vi.fn()
    const runner = RUNNERS['loader.await()']((ctx) => ctx.emit('up'))
    const child = async (ctx) => void work(await new Promise((resolve) => ctx.on('up', resolve)))
    const builtins = { runner, broken, parent: (ctx) => void ctx.plugin(child) }
    const config = `- name: cordis:runner\n- name: cordis:parent\n${more}`
    const { codes } = await bootPlugins(config, builtins, { deadlines })
    return [codes[0], work.mock.calls.length]
  }

  it('is waited for only briefly', async () => {
    expect(await boot('')).toEqual([undefined, 1])
  })

  it('does no work in a tree that has failed', async () => {
    expect(await boot('- name: cordis:broken')).toEqual(['start-failed', 0])
  })
})

it('gives a logged error to the listener for those, masked, and prints only the warnings', async () => {
  const onLoggedError = vi.fn()
  const talker = (ctx, { password }) => {
    ctx.logger.error(`refused ${password}`)
    ctx.logger.warn('slow')
  }
  const config = '- { name: cordis:talker, config: { password: s3cr } }'
  const { warnings } = await bootPlugins(config, { talker }, { onLoggedError })
  expect(warnings).toEqual(['shop: cordis:talker logged a warning: slow'])
  expect(onLoggedError.mock.calls).toEqual([
    [{ entry: 'cordis:talker', message: 'cordis:talker logged an error: refused ***' }],
  ])
})

it('shows the errors of disposers after the cause of a rollback', async () => {
  const closer = (ctx, { password }) => {
    ctx.effect(() => () => Promise.reject(new Error('no flush', { cause: new Error('gone') })))
    ctx.effect(() => () => ctx.logger.error('stopped early'))
    return () => {
      throw new Error(`no close for ${password}`)
    }
  }
  const { error, lines, warnings } = await bootPlugins(
    '- { name: cordis:closer, config: { password: s3cr } }\n- name: cordis:broken',
    { closer, broken },
  )
  await nextTurn()
  expect([error.problems[1].code, warnings]).toEqual(['stop-failed', []])
  expect(lines).toEqual([
    expect.stringContaining('cordis:broken failed to start: no disk'),
    expect.stringMatching(
      /yml:1:3: warning: cordis:closer had an error as it stopped: no close for \*/,
    ),
    expect.stringContaining('as it stopped: no flush: gone ('),
  ])
})
