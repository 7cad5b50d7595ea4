import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, vi } from 'vitest'
import { readOutline } from '../../src/config/outline.ts'
import { boot } from '../../src/index.ts'
import { bootApp, project } from '../support/app.ts'
import { writeFiles } from '../support/scratch.ts'

const API = '- { id: api, name: cordis:api, config: { port: 80, tls: { on: true } } }\n'
const include = (id, path, more = '') =>
  `- { ${id && `id: ${id}, `}name: cordis:include, config: { path: ${path} }${more} }\n`
const printing = (text) => `export const apply = (ctx) => void ctx.get('seen').push(${text})`

/** Boots with these patches, and gives the config that each `cordis:api` got. */
async function bootPatched(files, patches, options = {}) {
  const seen = []
  const validate = (value) =>
    typeof value?.port === 'string' ? { issues: [{ message: 'no', path: ['port'] }] } : { value }
  const api = {
    Config: { '~standard': { validate } },
    apply: (_, config) => void seen.push(config),
  }
  const all = typeof files === 'string' ? files : { 'cordis.yml': API, 'base.yml': API, ...files }
  const prepare = (ctx) => {
    ctx.provide('seen', seen)
    options.prepare?.(ctx)
  }
  return { seen, ...(await bootApp(all, { patches, builtins: { api }, prepare })) }
}

describe('merge', () => {
  it.each([
    [{ tls: { file: 'a', on: null } }, { port: 80, tls: { file: 'a' } }],
    [
      { port: { n: 1, gone: null }, tls: [null] },
      { port: { n: 1 }, tls: [null] },
    ],
    [{ tls: { __jsExpr: '1 + 1' } }, { port: 80, tls: 2 }],
  ])('applies %j', async (merge, config) => {
    expect((await bootPatched({}, [{ id: 'api', merge }])).seen).toEqual([config])
  })

  it('takes "__proto__" and "constructor" as any other keys', async () => {
    const merge = JSON.parse('{ "__proto__": { "a": 1 }, "constructor": { "b": 2 } }')
    const { seen } = await bootPatched({}, [{ id: 'api', merge }])
    expect(JSON.stringify(seen)).toContain('"__proto__":{"a":1},"constructor":{"b":2}')
  })

  it('changes neither the patch nor an entry that shares an anchor', async () => {
    const files = {
      'cordis.yml': `- { id: api, name: cordis:api, config: &c { tls: { on: true } } }
- { name: cordis:api, config: *c }`,
    }
    const first = { id: 'api', merge: { more: { a: 1 } } }
    const { seen } = await bootPatched(files, [
      first,
      { id: 'api', merge: { more: { b: 2 }, tls: { on: 0 } } },
    ])
    expect(seen).toEqual([{ tls: { on: 0 }, more: { a: 1, b: 2 } }, { tls: { on: true } }])
    expect(first.merge).toEqual({ more: { a: 1 } })
  })
})

describe('an id', () => {
  const twice = { 'cordis.yml': include('east', 'base.yml') + include('west', 'base.yml') }
  const ports = ({ seen }) => seen.map(({ port }) => port).sort((a, b) => a - b)
  const to81 = (id) => [{ id, merge: { port: 81 } }]

  it('may be a full id', async () => {
    expect(ports(await bootPatched(twice, to81('west:api')))).toEqual([80, 81])
  })

  it("means the config's own entry where an include has it too", async () => {
    const files = { 'cordis.yml': API + include('', 'base.yml') }
    expect(ports(await bootPatched(files, to81('api')))).toEqual([80, 81])
  })

  it('offers the full ids where two entries have it', async () => {
    expect((await bootPatched(twice, to81('api'))).lines[0]).toContain('"east:api", "west:api"')
  })

  it('asks for ids where the includes have none', async () => {
    const files = { 'cordis.yml': include('', 'base.yml').repeat(2) }
    expect((await bootPatched(files, to81('api'))).lines).toEqual([
      expect.stringContaining('which 2 entries have; give each of their includes an id'),
    ])
  })

  it('may lie in an include that is switched off', async () => {
    const files = { 'cordis.yml': include('', 'base.yml', ', disabled: true') }
    expect(await bootPatched(files, to81('api'))).toMatchObject({ codes: [], seen: [] })
  })

  it('is not looked for in a disabled include that an expression names', async () => {
    const files = { 'cordis.yml': include('', `!!js "'base.yml'"`, ', disabled: true') }
    expect((await bootPatched(files, to81('api'))).codes).toEqual(['patch-unmatched'])
  })

  it('reaches a file that an expression names, and is checked after the boot', async () => {
    const files = { 'cordis.yml': include('', `!!js "'base.yml'"`) }
    expect(ports(await bootPatched(files, to81('api')))).toEqual([81])
    expect((await bootPatched(files, to81('nobody'))).codes).toEqual(['patch-unmatched'])
  })

  it('reaches what an earlier patch added, and no longer what it removed', async () => {
    const files = { 'cordis.yml': `- { id: g, name: cordis:group, config: [${API.slice(2)}] }` }
    const replace = { id: 'g', config: [{ id: 'new', name: 'cordis:api' }] }
    expect(ports(await bootPatched(files, [replace, ...to81('new')]))).toEqual([81])
    expect((await bootPatched(files, [replace, ...to81('api')])).codes).toEqual(['patch-unmatched'])
  })

  it("does not reach what an include's own patch removed", async () => {
    const files = {
      'cordis.yml': include('', 'base.yml, patches: [{ id: g, config: [] }]'),
      'base.yml': `- { id: g, name: cordis:group, config: [${API.slice(2)}] }`,
    }
    expect((await bootPatched(files, to81('api'))).codes).toEqual(['patch-unmatched'])
  })
})

describe('an entry that a patch turns into a group', () => {
  const toGroup = { id: 'g', use: 'cordis:group' }
  const listing = (items) => ({ 'cordis.yml': `- { id: g, name: a, config: [${items}] }` })

  it('has members that later patches reach', async () => {
    const { seen } = await bootPatched(listing(API.slice(2)), [toGroup, { id: 'api', config: 1 }])
    expect(seen).toEqual([1])
  })

  it('has the faults of its members reported where they are written', async () => {
    expect((await bootPatched(listing('~'), [toGroup])).lines).toEqual([
      expect.stringContaining('cordis.yml:1:30: this entry is empty'),
    ])
  })
})

describe('a patch file in another folder', () => {
  it('names plugins, packages and includes from there', async () => {
    const files = {
      'cordis.yml': API + include('more', 'gone.yml'),
      'dev/p.yml': `
        - { id: api, use: kit }
        - { id: more, merge: { path: tree.yml } }
        - insert: [{ name: ./here.mjs }, { name: ../up.mjs }]`,
      'dev/node_modules/kit/index.js': `exports.apply = (ctx) => void ctx.get('seen').push('kit')`,
      'dev/tree.yml': '- { name: cordis:api, config: tree }',
      'dev/here.mjs': printing('ctx.baseUrl.split("/").at(-2)'),
      'up.mjs': printing('"up"'),
    }
    expect(new Set((await bootPatched(files, ['dev/p.yml'])).seen)).toEqual(
      new Set(['dev', 'kit', 'tree', 'up']),
    )
  })

  it('may lie in a package that does not export it, be a URL, or be empty', async () => {
    const dir = project({
      'cordis.yml': API,
      'node_modules/kit/package.json': '{ "exports": {} }',
      'node_modules/kit/p.yml': '- { id: api, config: kit }',
      'empty.yml': '# nothing yet\n',
    })
    const { seen } = await bootPatched(dir, ['kit/p.yml', pathToFileURL(join(dir, 'empty.yml'))])
    expect(seen).toEqual(['kit'])
  })
})

describe('a problem', () => {
  it.each([
    ['- id: api\n  merge:\n    tls: 1\n    port: x', 'p.yml:4:11'],
    ['- id: api\n  config: { port: x }', 'p.yml:1:3'],
    ['- id: api\n  use: ./gone.mjs', 'p.yml:1:3'],
    ['- id: api\n  inject: [nobody]', 'p.yml:1:3'],
  ])('is placed in the patch file %j', async (patch, place) => {
    expect((await bootPatched({ 'p.yml': patch }, ['p.yml'])).lines[0]).toContain(
      `shop: ${place}: `,
    )
  })

  it('stays in the config when the patch changed another value', async () => {
    const { lines } = await bootPatched({ 'cordis.yml': API.replace('80', 'x') }, [
      { id: 'api', merge: { tls: 1 } },
    ])
    expect(lines[0]).toContain('shop: cordis.yml:1:3: ')
  })

  const loop = {}
  loop.self = loop
  const nested = (depth) =>
    depth ? [{ id: `g${depth}`, name: 'cordis:group', config: nested(depth - 1) }] : []
  const renamed = JSON.parse(JSON.stringify(nested(30)).replaceAll('"g', '"h'))

  it.each([
    ['config-missing', ['gone.yml']],
    ['config-syntax', ['bad.yml']],
    ['patch-invalid', [{ id: 'api', merge: [1] }]],
    ['patch-invalid', [{ id: 'api', use: undefined }]],
    ['patch-invalid', [{ id: 'api', use: ' ' }]],
    ['patch-invalid', [{ insert: [], merge: {} }]],
    ['patch-invalid', [{ insert: nested(1) }, { id: 'g1', merge: {} }]],
    ['entry-key-misspelt', [{ id: 'api', marge: {} }]],
    ['config-limit', [{ id: 'api', merge: loop }]],
    ['config-limit', [{ insert: nested(30) }, { id: 'g1', insert: renamed }]],
    ['config-limit', Array(11).fill({ insert: Array(1000).fill({ name: 'cordis:api' }) })],
  ])('%s comes before anything starts %#', async (code, patches) => {
    expect(await bootPatched({ 'bad.yml': '- [' }, patches)).toMatchObject({
      codes: [code],
      seen: [],
    })
  })

  it('says that a group lacks its name', async () => {
    const files = { 'cordis.yml': '- { id: g, group: true, config: [{ name: cordis:api }] }' }
    expect((await bootPatched(files)).lines).toEqual([
      'shop: cordis.yml:1:3: this entry has no name; add "name: cordis:group"',
    ])
  })

  it('gets five lines, however many patches match nothing', async () => {
    const patches = Array.from({ length: 400 }, (_, n) => `- { id: gone${n}, disabled: true }\n`)
    const { lines } = await bootPatched({ 'p.yml': `- { id: apj }\n${patches.join('')}` }, [
      'p.yml',
    ])
    expect(lines).toHaveLength(5)
    expect(lines[0]).toContain('did you mean "api"?')
    expect(lines[4]).toMatch(
      /p.yml:5:3: .*"gone3", which no entry has \(and 396 more of this kind\)/,
    )
  })

  it('mentions --patch for a patch file that is given as the config', async () => {
    expect((await bootPatched({ 'cordis.yml': '- { id: api, disabled: true }' })).lines).toEqual([
      expect.stringContaining('give it with --patch'),
    ])
  })
})

describe('the mode', () => {
  const files = { 'cordis.prod.patch.yml': '- { id: api, config: prod }' }

  it('overrides the patches of the bin, except in a replay', async () => {
    const patches = [{ id: 'api', config: 'bin' }]
    vi.stubEnv('CORDIS_MODE', 'prod')
    expect((await bootPatched(files, patches)).seen).toEqual(['prod'])
    vi.stubEnv('CORDIS_SNAPSHOT', 'replay')
    expect((await bootPatched(files, patches)).seen).toEqual(['bin'])
  })

  it.each(['yaml', 'json'])('may be a .%s file', async (extension) => {
    vi.stubEnv('CORDIS_MODE', 'qa')
    const patch = { [`cordis.qa.patch.${extension}`]: '[{ "id": "api", "config": "qa" }]' }
    expect((await bootPatched(patch)).seen).toEqual(['qa'])
  })

  it('must not have two files', async () => {
    vi.stubEnv('CORDIS_MODE', 'prod')
    expect(await bootPatched({ ...files, 'cordis.prod.patch.json': '[]' })).toMatchObject({
      lines: [
        expect.stringMatching(/prod.patch.yml: .* as cordis.prod.patch.json, so it is unclear/),
      ],
      seen: [],
    })
  })
})

it('keeps the patches through a reload, and follows an edit of one', async () => {
  const watchers = new Map()
  const prepare = (ctx) => ctx.provide('hmr', { watch: (file, run) => watchers.set(file, run) })
  const files = { 'cordis.yml': include('', 'base.yml'), 'p.yml': '- { id: api, merge: { a: 1 } }' }
  const { seen, dir, ctx, warnings } = await bootPatched(files, ['p.yml'], { prepare })
  const edit = async (name, text) => {
    writeFiles(dir, { [name]: text })
    await watchers.get(join(dir, name))()
    await ctx.loader.await()
    return seen.at(-1)
  }
  expect(await edit('base.yml', API.replace('80', '81'))).toMatchObject({ port: 81, a: 1 })
  expect(await edit('p.yml', '- { id: api, merge: { a: 2 } }')).toMatchObject({ port: 81, a: 2 })
  expect(await edit('base.yml', API.replace('id: api', 'id: web'))).toMatchObject({ port: 81 })
  expect(warnings).toEqual([expect.stringContaining('"api", which no entry has')])
  writeFiles(dir, { 'p.yml': '' })
  await edit('cordis.yml', '[]')
  expect([...ctx.loader.entries()]).toHaveLength(1)
})

it.each([
  [[], 'base', []],
  [['yml'], 'yml', []],
  [['yaml'], 'yaml', []],
  [['json'], 'json', []],
  [['yaml', 'json'], 'base', ['patch-file-ambiguous']],
])("reads the user's patch from the files %j", (extensions, config, codes) => {
  const patches = extensions.map((one) => [`me/p.${one}`, `[{ "id": "a", "config": "${one}" }]`])
  const base = '- { id: a, name: a, config: base }'
  const dir = project({ 'cordis.yml': base, ...Object.fromEntries(patches) })
  const outline = readOutline({ config: join(dir, 'cordis.yml'), userPatch: join(dir, 'me/p.yml') })
  expect(outline.entries[0].options.config).toBe(config)
  expect(outline.problems.map(({ code }) => code)).toEqual(codes)
  expect(outline.patchFiles).toHaveLength(3)
})

it('gives a plugin the very instances that a patch in code holds', async () => {
  const pool = Object.assign(new (class Pool {})(), { date: new Date(0) })
  pool.self = pool
  const insert = [{ name: 'cordis:group', config: [{ name: 'cordis:api', config: [pool] }] }]
  const { seen } = await bootPatched({}, [
    { id: 'api', merge: { pool, tls: pool.date } },
    { insert },
  ])
  expect(seen[0].pool).toBe(pool)
  expect(seen[0].tls).toBe(pool.date)
  expect(seen[1][0]).toBe(pool)
})

it('inserts into an include, and takes a name as the patch file spells it', async () => {
  const files = {
    'cordis.yml': `${include('west', 'none.yml')}- { id: a, name: ./a.mjs }`,
    'none.yml': '[]',
    'a.mjs': printing('"a"'),
    'dev/p.yml': `
      - { id: west, insert: [{ id: api, name: cordis:api }] }
      - { id: "west:api", config: new }
      - { id: a, name: ../a.mjs, disabled: true }`,
  }
  expect((await bootPatched(files, ['dev/p.yml'])).seen).toEqual(['new'])
})

it.each([
  ['- { id: api, label: API, port: 1 }', 'p.yml:1:32: cordis:api gets the key "port"'],
  ['id: api', 'a patch file must be a list'],
])('does not pass over the patch file %j', async (text, line) => {
  const { lines } = await bootPatched({ 'p.yml': text }, ['p.yml'])
  expect(lines).toEqual([expect.stringContaining(line)])
})

it('names a missing file in a package by its path', async () => {
  const { lines } = await bootPatched({}, ['kit/p.yml'])
  expect(lines[0]).toBe('shop: kit/p.yml: the patch file does not exist')
})

it('looks for packages from a folder that is gone', () => {
  const patches = ['kit/p.yml', { bundle: 'kit' }]
  const { problems } = readOutline({ config: join(project({}), 'gone/cordis.yml'), patches })
  expect(problems.map(({ code }) => code)).toEqual([
    'config-missing',
    'package-missing',
    'config-missing',
  ])
})

it('respells a path for an entry in a deeper file', async () => {
  const files = {
    'cordis.yml': include('', 'sub/base.yml'),
    'sub/base.yml': API,
    'a.mjs': printing('"a"'),
  }
  expect((await bootPatched(files, [{ id: 'api', use: './a.mjs' }])).seen).toEqual(['a'])
})

it('says how to add an entry, for a patch that is written like one', async () => {
  const { lines } = await bootPatched({}, [{ id: 'log', name: './log.mjs' }])
  expect(lines).toEqual([expect.stringContaining('to add an entry, list it under "insert:"')])
})

it('names a config that has another extension', async () => {
  expect((await bootApp({ 'cordis.yaml': '[]' })).lines).toEqual([
    'shop: cordis.yml: the config file does not exist; did you mean cordis.yaml?',
  ])
})

it('says why a missing replay config is wanted', async () => {
  await expect(boot('shop', join(project({}), 'app.snapshot.yml'))).rejects.toThrow(
    'does not exist; a replay starts this file instead of the usual config',
  )
})
