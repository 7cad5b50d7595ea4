import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Ajv from 'ajv'
import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { parseYaml } from '../../../src/config/read/yaml.ts'
import { bootForTest } from '../../../src/test/index.ts'
import { project } from '../../support/app.ts'
import { runCli } from '../../support/cli.ts'
import { install, scratch } from '../../support/scratch.ts'

const TOKEN = 'Qv7nR2xL9dT4wZ8c'
const SHOP = {
  'cordis.yml': `
- { id: east, name: cordis:include, config: { path: sub/base.yml } }
- { id: west, name: cordis:include, config: { path: sub/base.yml } }
- { name: cordis:include, disabled: true, config: { path: sub/off.yml } }
- { id: empty, name: cordis:group, config: [] }
- id: db
  name: ./plain.mjs
  label: Database
  config:
    url: pg://me:${TOKEN}@db
    pin: { password: 1234, token:hunter2, port:81 }
    apiKey: !!js process.env['SHOP_KEY'] ?? '${TOKEN}'
    pool: !!js "1 + 1 ? 'a: b' : ctx.loader"
    late: !!js ctx.loader.name`,
  'sub/base.yml': '- { id: api, name: ./api.mjs, config: { port: !!js 40 + 40 } }',
  'sub/api.mjs': `import { z } from 'zod'
    const Node = z.object({ get children() { return z.array(Node).optional() } })
    export const Config = z.object({
      port: z.number(),
      host: z.string().default('localhost'),
      token: z.string().default('${TOKEN}'),
      tree: Node.optional(),
      any: z.any().optional(),
      store: z.discriminatedUnion('kind', [z.object({ kind: z.literal('a') }), z.object({ kind: z.literal('b') })]).optional(),
    })
    export const apply = () => {}`,
  'plain.mjs': 'export const apply = () => {}',
  'p.yml': '- { id: "west:api", merge: { port: 81 } }\n- { id: db, merge: { pin: null } }',
}

function inProject(files) {
  const dir = install(project(files), 'zod')
  vi.stubEnv('CORDIS_STATE_DIR', scratch())
  return dir
}

describe('config', () => {
  it('prints the tree with its places, its expressions and no secret', async () => {
    inProject(SHOP)
    const { status, stdout } = await runCli('config', '--patch', 'p.yml')
    expect(status).toBe(0)
    expect(stdout).toContain('# cordis.yml:3:3, includes sub/base.yml\n- id: west\n')
    expect(stdout).toContain('- id: west-api\n      name: ./sub/api.mjs\n')
    expect(stdout).toContain('port: 81 # p.yml:1:36\n')
    expect(stdout).toContain('# config.pin: changed by p.yml:2:27\n')
    expect(stdout).toContain("apiKey: !!js process.env['SHOP_KEY'] ?? '***'\n")
    expect(stdout).not.toContain(TOKEN)
  })

  it('shows what a plugin would get', async () => {
    inProject(SHOP)
    const { stdout } = await runCli('config', '--evaluated', '--json')
    const [east, , , , db] = JSON.parse(stdout).entries
    expect(east.entries[0].options.config).toEqual({ port: 80, host: 'localhost', token: '***' })
    expect(db.options.config).toMatchObject({
      pin: { password: '***', 'token:***': null, 'port:81': null },
      pool: 'a: b',
      late: { __jsExpr: 'ctx.loader.name' },
    })
    expect(stdout).not.toContain(TOKEN)
  })

  it.each([
    ['west:api', ['west-api']],
    ['api', ['east-api', 'west-api']],
  ])('prints only the entry %s', async (id, ids) => {
    inProject(SHOP)
    const [entries] = parseYaml((await runCli('config', '--entry', id)).stdout)
    expect(entries.map((entry) => entry.id)).toEqual(ids)
  })

  it.each([
    [SHOP, ['--entry', 'apj'], 'did you mean "api"?', false],
    [{}, [], 'the config file does not exist', false],
    [{ 'cordis.yml': '- { name: ./a.mjs, disable: true }' }, [], '"disabled"?', true],
  ])('exits 1 on a fault %#', async (files, args, text, prints) => {
    inProject(files)
    const { status, stdout, stderr } = await runCli('config', ...args)
    expect({ status, prints: stdout !== '' }).toEqual({ status: 1, prints })
    expect(stderr).toContain(text)
  })

  it('prints a tree whose plugins get what the layers gave them', async () => {
    const leaf = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 6 }),
      fc.constantFrom('true', 'null', '1e3', '- a', 'a: b', 'a #b', './x', '~', '0x1f', '<<', ''),
      fc.double(),
      fc.boolean(),
      fc.constant(null),
      fc
        .constantFrom('1 + 1', '[1, "a: b"]', 'process.env.WORD', '"#" + 1', '1 +\n2')
        .map((__jsExpr) => ({ __jsExpr })),
    )
    const key = fc.constantFrom('a', 'b', 'c d', '1', 'true', '<<')
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        leaf,
        fc.array(tie('value'), { maxLength: 2 }),
        fc.dictionary(key, tie('value')),
      ),
    }))
    const map = fc.dictionary(key, value, { minKeys: 1 })
    const id = fc.constantFrom('top', 'inner', 'east:api', 'west:api')
    const patch = fc.oneof(
      fc.record({ id, merge: map }),
      fc.record({ id, config: map }),
      fc.record({ id, disabled: fc.boolean() }),
      fc.record({ id, use: fc.constant('../other.mjs') }),
      map.map((config) => ({ id: 'g', insert: [{ name: '../other.mjs', config }] })),
    )
    const plugin = (name) =>
      `export const apply = (ctx, config) => void ctx.get('seen').push(['${name}', config])`
    const dir = inProject({
      'cordis.yml': `
        - { id: top, name: ./a.mjs, config: { a: { b: 1 } } }
        - { id: g, name: cordis:group, config: [{ id: inner, name: ./a.mjs }] }
        - { id: east, name: cordis:include, config: { path: sub/base.yml } }
        - { id: west, name: cordis:include, config: { path: sub/base.yml, patches: [{ id: api, config: { a: [2] } }] } }`,
      'sub/base.yml': '- { id: api, name: ./b.mjs, config: { b: { a: 1 } } }',
      'a.mjs': plugin('a'),
      'sub/b.mjs': plugin('b'),
      'other.mjs': plugin('other'),
    })
    async function configsOf(file, patches) {
      const seen = []
      const prepare = (ctx) => ctx.provide('seen', seen)
      const app = await bootForTest(join(dir, file), { patches, prepare, env: { WORD: 'w' } })
      await app.stop()
      return seen.map((one) => JSON.stringify(one)).sort()
    }

    const holds = async (patches) => {
      const file = join(dir, 'sub/p.json')
      writeFileSync(
        file,
        JSON.stringify(patches).replace(
          /[^ -~]/g,
          (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
        ),
      )
      const { stdout, stderr } = await runCli('config', '--patch', file)
      writeFileSync(join(dir, 'printed.yml'), stdout)
      expect(stderr).toBe('')
      expect(await configsOf('printed.yml')).toEqual(await configsOf('cordis.yml', [file]))
    }
    await fc.assert(fc.asyncProperty(fc.array(patch, { maxLength: 6 }), holds), {
      seed: 12,
      numRuns: 25,
    })
  })

  it("masks an expression's fallback for a secret, and what it makes from a URL's password", async () => {
    inProject({
      'plain.mjs': SHOP['plain.mjs'],
      'cordis.yml': `- name: ./plain.mjs
  config:
    basic: !!js btoa(process.env.DB_URL)
    other: !!js process.env.API_KEY ?? 'fallback-1'`,
    })
    const url = `--env=DB_URL=pg://me:${TOKEN}@db`
    const { stdout } = await runCli('config', '--evaluated', '--json', url)
    expect(JSON.parse(stdout).entries[0].options.config).toEqual({ basic: '***', other: '***' })
    expect((await runCli('config')).stdout).not.toContain('fallback-1')
  })

  it('prints numbers and empty lists that load again', async () => {
    inProject({
      'cordis.yml': '- { name: ./a.mjs, config: [.nan, -.inf, -0.0, 1e+30, "\\ufeff"] }',
      'none.yml': '[]',
    })
    const [[{ config }]] = parseYaml((await runCli('config')).stdout)
    expect(config).toEqual([NaN, -Infinity, -0, 1e30, '\ufeff'])
    expect((await runCli('config', 'none.yml')).stdout).toBe('[]\n')
  })
})

describe('schema --format config', () => {
  it("lets a validator check the project's config and patch files", async () => {
    inProject(SHOP)
    const { stdout } = await runCli('schema', '--format', 'config')
    const validate = new Ajv({ strictTypes: false }).compile(JSON.parse(stdout))
    const isValid = (text) => validate(parseYaml(text)[0])
    const good = [
      SHOP['cordis.yml'],
      SHOP['sub/base.yml'],
      SHOP['p.yml'],
      '- { id: api, merge: { host: null, tree: { children: [{}] } } }',
      '- { id: api, use: ./fake.mjs, config: { any: 1 } }',
      '- { id: api, merge: { store: { kind: !!js "1" } } }',
    ]
    const bad = [
      '- { name: ./api.mjs, config: { port: eighty } }',
      '- { name: ./api.mjs, config: {} }',
      '- { id: "west:api", merge: { tree: { children: 1 } } }',
      '- { insert: [{ name: ./sub/api.mjs, config: { port: x } }] }',
      '- { name: ./plain.mjs, disable: true }',
      '- { name: cordis:group, config: [{ config: 1 }] }',
    ]
    expect(good.filter((text) => !isValid(text))).toEqual([])
    expect(bad.filter(isValid)).toEqual([])
    expect(stdout).not.toContain(TOKEN)
  })

  it('works for a faulty config, and gives no schema to an id that two plugins share', async () => {
    inProject({
      ...SHOP,
      'cordis.yml': `- { id: api, name: ./plain.mjs, disable: true }
- { name: ./sub/api.mjs, config: { port: 1 } }
- { name: cordis:include, config: { path: sub/base.yml } }`,
    })
    const schema = JSON.parse((await runCli('schema', '--format', 'config')).stdout)
    const validate = new Ajv({ strictTypes: false }).compile(schema)
    expect(validate([{ id: 'api', config: 1 }])).toBe(true)
    expect(validate([{ name: './sub/api.mjs', config: 1 }])).toBe(false)
  })

  it.each([
    [{}, 'warning: the config file does not exist'],
    [{ 'cordis.yml': '- name: ./a.mjs', 'a.mjs': 'process.exit(3)' }, 'warning: the process ended'],
  ])('is printed even for the project %j', async (files, warning) => {
    inProject(files)
    expect(await runCli('schema', '--format', 'config')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('draft-07'),
      stderr: expect.stringContaining(warning),
    })
  })
})

it('keeps the cached tree of one set of layers from another', async () => {
  inProject({ 'cordis.yml': '[]', 'p.yml': '- insert: [{ name: ./gone.mjs }]' })
  expect((await runCli('check', '--patch', 'p.yml')).stderr).toContain('p.yml:1:12: ./gone.mjs')
  expect(JSON.parse((await runCli('status', '--fast', '--json')).stdout).problems).toEqual([])
})

it('refuses a patch for a supervised command', async () => {
  expect((await runCli('supervise', '--patch', 'p.yml', '--', 'node')).status).toBe(2)
})

it("keeps the cached outline of a mode's patch from the others", async () => {
  inProject({ 'cordis.yml': '[]', 'cordis.prod.patch.yml': '- insert: [{ name: cordis:group }]' })
  await runCli('check', '--mode', 'prod')
  expect(
    JSON.parse((await runCli('status', '--fast', '--json')).stdout).config.value.entries,
  ).toEqual([])
})

it('gives each entry of two includes with no ids an id of its own', async () => {
  const include = '- { name: cordis:include, config: { path: sub/base.yml } }\n'
  inProject({ ...SHOP, 'cordis.yml': include.repeat(2) })
  expect((await runCli('config')).stdout.match(/id: .*/g)).toEqual(['id: api-2', 'id: api-3'])
})
