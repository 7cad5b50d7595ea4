import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { boot } from '../../../src/boot.ts'
import { formatProblem } from '../../../src/report/line.ts'
import { install, scratch } from '../../support/scratch.ts'
import { checkProject } from './support.ts'

const PLUGINS = {
  'good.mjs': 'export function apply() {}',
  'strict.mjs': `
    const validate = (value) => value?.url ? { value } : { issues: [{ message: 'needs a url' }] }
    export const Config = { '~standard': { validate } }
    export function apply() {}`,
  'vault.mjs': `
    export const provide = 'vault'
    export function apply(ctx) {
      process.env.PREVIEW_URL = 'x'
      ctx.provide('vault', { url: 'x' })
    }`,
}

async function check(yaml, files = {}, options = {}, timeout = 30_000) {
  const dir = scratch({ ...PLUGINS, ...files, 'cordis.yml': yaml })
  const config = join(dir, 'cordis.yml')
  const result = await checkProject(dir, options, timeout)
  return {
    ...result,
    config,
    found: result.problems.map(({ severity, code }) => `${severity} ${code}`),
  }
}

describe('a dry run', () => {
  it.each([
    ['command', 'serve', ['error module-missing']],
    ['command', undefined, []],
    ['name', 'serve', []],
  ])(
    'judges an entry by launcher.%s only if that is the command, here %s',
    async (key, command, found) => {
      const yaml = `- name: ./gone.mjs\n  disabled: !!js launcher.${key} === 'import'`
      const call = { command, args: [], flags: {} }
      expect(await check(yaml, {}, { call })).toMatchObject({ found })
    },
  )

  it('lists the injected and declared services of each plugin, and starts none', async () => {
    const { entries, found } = await check(
      `
- name: ./vault.mjs
- name: cordis:group
  config:
    - { name: ./user.mjs, inject: [clock] }
    - { name: ./gone.mjs, disabled: true }`,
      {
        'user.mjs': `
          export const inject = ['vault']
          export function apply() { throw new Error('started') }`,
      },
    )
    expect(found).toEqual([])
    expect(entries).toMatchObject([
      {
        state: 'unknown',
        provides: ['vault'],
        module: expect.stringMatching(/vault\.mjs$/),
        source: { line: 2 },
      },
      { specifier: 'cordis:group' },
      { parent: 1, injects: ['vault', 'clock'], startMs: undefined },
      { state: 'disabled' },
    ])
  })

  it.each([
    ['a missing module', '- name: ./gone.mjs'],
    ['a config that its schema rejects', '- name: ./strict.mjs'],
    [
      'an expression that throws in a config',
      '- { name: ./good.mjs, config: { a: !!js "nothing.here" } }',
    ],
    [
      'an expression that throws in "disabled"',
      '- { name: ./good.mjs, disabled: !!js "nothing.here" }',
    ],
    ['a schema that throws', '- name: ./throws.mjs'],
    ['an entry with no name', '- config: {}'],
    [
      'a missing file that an expression names',
      '- { name: cordis:include, config: { path: !!js "`./${1 + 1}.yml`" } }',
    ],
  ])('reports %s in the same words as boot', async (_, yaml) => {
    const throws = `
      export const Config = { '~standard': { validate() { throw new Error('bad schema') } } }
      export function apply() {}`
    const { problems, config } = await check(yaml, { 'throws.mjs': throws })
    const error = await boot('app', config, { warn() {} }).catch((thrown) => thrown)
    expect(problems.map((problem) => formatProblem('app', problem)).join('\n')).toBe(error.message)
  })

  it.each([
    ['reads the context', '- { name: ./strict.mjs, config: { url: !!js ctx.baseUrl } }', []],
    [
      'reads a member of the context by its bare name',
      '- { name: ./strict.mjs, config: { url: !!js baseUrl } }',
      [],
    ],
    [
      'asks the context whether it is disabled',
      '- { name: ./gone.mjs, disabled: !!js "!ctx.get(`nothing`)" }',
      [],
    ],
    ['is disabled by an expression', '- { name: ./gone.mjs, disabled: !!js 1 + 1 === 2 }', []],
    [
      'names a service that it waits for',
      `
      - name: ./vault.mjs
      - { name: ./strict.mjs, inject: [vault], config: { url: !!js vault.url } }`,
      [],
    ],
    [
      'reads what its provider sets',
      `
      - name: ./vault.mjs
      - name: ./strict.mjs
        inject: [vault]
        config: { a: null, url: !!js process.env.PREVIEW_URL }`,
      ['warning plugin-config-invalid'],
    ],
    [
      'reads a service that it waits for through the context',
      `
      - name: ./vault.mjs
      - { name: ./strict.mjs, inject: [vault], config: { url: !!js ctx.get('vault')?.url } }`,
      [],
    ],
    ['waits for the loader', '- { name: ./good.mjs, inject: { loader: { await: true } } }', []],
    [
      'has a group that the context may switch off',
      `- name: cordis:group
  group: true
  disabled: !!js "!ctx.get('nothing')"
  config: [name: ./gone.mjs]`,
      [],
    ],
    [
      'has an entry that may stay idle, with no config yet',
      '- { name: ./strict.mjs, inject: [absent], mayWait: true }',
      ['warning plugin-config-invalid'],
    ],
    [
      'has an optional entry that fails',
      '- { name: ./gone.mjs, optional: true }',
      ['warning module-missing'],
    ],
  ])('does not refuse a config that boots and %s', async (_, yaml, expected) => {
    vi.stubEnv('PREVIEW_URL', '')
    const { found, config } = await check(yaml)
    expect(found).toEqual(expected)
    await (await boot('app', config, { warn() {} })).fiber.dispose()
  })

  it('rejects an invalid literal config of a waiting plugin, and lists errors first', async () => {
    const { found } = await check(
      `
      - { name: ./gone.mjs, optional: true }
      - { name: ./strict.mjs, inject: [vault], config: { port: 1 } }`,
    )
    expect(found).toEqual(['error plugin-config-invalid', 'warning module-missing'])
  })

  it('does not judge the config of an entry that the command leaves out', async () => {
    const { found } = await check(
      `
      - { id: web, name: ./gone.mjs }
      - { name: ./vault.mjs, inject: [web] }
      - { name: ./strict.mjs, inject: [vault] }
      - { name: ./strict.mjs, inject: [web], config: { url: !!js process.env.UNSET } }`,
      {},
      { commandPatches: [{ id: 'web', disabled: true }] },
    )
    expect(found).toEqual([])
  })

  it('judges it if the command has put another provider in place', async () => {
    const { found } = await check(
      '[{ id: vault, name: ./gone.mjs }, name: ./vault.mjs, { name: ./strict.mjs, inject: [vault] }]',
      {},
      { commandPatches: [{ id: 'vault', disabled: true }] },
    )
    expect(found).toEqual(['error plugin-config-invalid'])
  })

  it('only warns about entries in a group that may never be mounted', async () => {
    const { found } = await check(
      '- { name: cordis:group, inject: [later], config: [{ name: ./gone.mjs }] }',
    )
    expect(found).toEqual(['warning module-missing'])
  })

  it.each([
    ['a service names', '!!js ctx.vault.file', []],
    ['a plugin has yet to write', 'later.yml', ['warning config-missing']],
  ])('takes a patch for an entry of a file that %s', async (_, path, expected) => {
    const { found } = await check(
      `- name: ./vault.mjs\n- { name: cordis:include, inject: [vault], config: { path: ${path} } }`,
      {},
      { lastPatches: [{ id: 'later', disabled: true }] },
    )
    expect(found).toEqual(expected)
  })

  it('refuses a wrong declared variable, whatever a provider does', async () => {
    const { problems } = await check(
      '- { name: ./good.mjs, inject: [vault], config: [!!js env.PROT, !!js process.env.A] }',
    )
    expect(problems).toMatchObject([{ code: 'expression-failed', severity: 'error' }])
  })

  it('refuses a wrong value from an expression that no provider can change', async () => {
    const { found } = await check(
      '- { name: ./strict.mjs, inject: [launcher], config: { url: !!js process.env.UNSET } }',
    )
    expect(found).toEqual(['error plugin-config-invalid'])
  })

  it("does not construct a plugin's own kind of group, and checks its entries", async () => {
    const { found } = await check(
      '- { name: ./own.mjs, group: true, config: [name: ./gone.mjs] }',
      {
        'own.mjs': `export default class {
        static [Symbol.for('cordis.group')] = true
        constructor() { throw new Error('started') }
      }`,
      },
    )
    expect(found).toEqual(['error module-missing'])
  })

  it("gives the app's prepare a launcher that is starting, and that cannot end the check", async () => {
    const states = []
    function prepare({ launcher }) {
      launcher.exit(3)
      states.push(launcher.state)
    }
    const { found } = await check('- name: ./gone.mjs', {}, { prepare })
    expect({ found, states }).toEqual({ found: ['error module-missing'], states: ['starting'] })
  })

  it('gives no entries for a config that has an error', async () => {
    const { found, entries } = await check('- { name: ./good.mjs, disable: true }')
    expect({ errors: found.length, entries }).toEqual({ errors: 1, entries: undefined })
  })

  it('prints nothing that the boot logs', async () => {
    const stderr = vi.spyOn(process.stderr, 'write')
    await check('- { name: ./good.mjs, config: !!js ctx.logger.warn("noise") }')
    expect(stderr).not.toHaveBeenCalled()
  })

  it('reports an import that hangs', async () => {
    const { problems } = await check(
      '- name: ./stuck.mjs',
      { 'stuck.mjs': 'await new Promise(() => {})' },
      {},
      50,
    )
    expect(problems).toMatchObject([
      { code: 'start-unfinished', message: './stuck.mjs did not finish importing within 50 ms' },
    ])
  })
})

describe('a config with an expression, of a plugin that waits for a service', () => {
  const SCHEMAS = {
    plain: 'z.object({ host: z.string(), size: z.number() })',
    refined: `z.object({ host: z.string().optional(), size: z.number() })
      .refine(({ host, size }) => host || size > 9, { path: ['size'] })`,
    union: `z.discriminatedUnion('host', [
      z.object({ host: z.undefined(), size: z.string() }),
      z.object({ host: z.literal('db.test'), size: z.number() })])`,
  }
  const WITH_DEFAULT = `!!js "process.env.SHOP_HOST ?? 'localhost'"`

  it.each([
    ['plain', `{ host: ${WITH_DEFAULT}, size: big }`, 'error'],
    ['plain', `{ host: ${WITH_DEFAULT} }`, 'error'],
    ['plain', `{ host: a, size: ${WITH_DEFAULT} }`, 'warning'],
    ['plain', '!!js "({ host: 1 })"', 'warning'],
    ['plain', '{ host: !!js process.env.SHOP_HOST.trim(), size: 1 }', 'warning'],
    ['refined', '{ host: !!js process.env.SHOP_HOST, size: 1 }', 'warning'],
    ['union', '{ host: !!js process.env.SHOP_HOST, size: 1 }', 'warning'],
  ])('under a %s schema, %s gets the severity %s', async (schema, config, severity) => {
    const dir = scratch({
      'cordis.yml': `- { name: ./api.mjs, inject: [db], config: ${config} }`,
      'api.mjs': `import { z } from 'zod'
        export const Config = ${SCHEMAS[schema]}
        export const apply = () => {}`,
    })
    expect((await checkProject(install(dir, 'zod'))).problems).toMatchObject([{ severity }])
  })
})

describe('plugins that declare their services', () => {
  const plugin = (provide, ...inject) => ({
    provide,
    inject,
    apply: (ctx) => void ctx.provide(provide, {}),
  })
  const builtins = {
    hen: plugin('hen', 'egg'),
    egg: plugin('egg', 'hen', 'loader'),
    bought: plugin('egg'),
    quiet: (ctx) => void ctx.provide('egg', {}),
  }

  it('are refused in the words of a start if they need each other', async () => {
    const yaml = '[name: cordis:hen, name: ./good.mjs, name: cordis:egg]'
    const { problems, config } = await check(yaml, {}, { builtins })
    const error = await boot('app', config, { builtins, timeout: 500 }).catch((thrown) => thrown)
    expect(problems.map((problem) => formatProblem('app', problem)).join('\n')).toBe(error.message)
  })

  it('are refused though they get their other services', async () => {
    const yaml = '[{ name: cordis:hen, inject: [vault] }, name: ./vault.mjs, name: cordis:egg]'
    expect((await check(yaml, {}, { builtins })).found).toContain('error service-unmet')
  })

  it.each([
    '[name: cordis:hen, name: cordis:bought]',
    '[name: cordis:hen, name: cordis:quiet, { name: cordis:egg, disabled: true }]',
    '[name: cordis:hen, name: cordis:quiet, { name: cordis:egg, inject: [farm], mayWait: true }]',
    '[name: cordis:hen, name: cordis:quiet, { name: cordis:egg, optional: true }]',
    '[name: cordis:hen, name: cordis:quiet, { name: cordis:egg, isolate: { egg: true } }]',
    '[{ name: cordis:hen, mayWait: true }, { name: cordis:egg, mayWait: true }]',
  ])('pass in %s, which boots', async (yaml) => {
    const { found, config } = await check(yaml, {}, { builtins })
    expect(found).not.toContain('error service-unmet')
    await (await boot('app', config, { builtins, warn() {} })).fiber.dispose()
  })
})
