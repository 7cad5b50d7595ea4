// The `plugin` tool, with the real npm on local packages.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { Draft } from '../../../src/edit/write/draft.ts'
import { userConfigFolder } from '../../../src/system/folders.ts'
import { startOwnBin, runCli } from '../../support/cli.ts'
import { install, scratch, writeFiles } from '../../support/scratch.ts'
import { offline, OK, packageOf, product, refused, says, slack, suite } from './support.ts'

vi.mock('../../../src/system/folders.ts', { spy: true })

it('adds, sets, disables, lists and removes a plugin', async () => {
  const { plugin, run, patch, has } = product({ 'cordis.patch.yml': '# mine\n[]\n' })
  expect(await plugin('add', slack(), 'room=dev', 'retry.times=3')).toMatchObject({
    ...OK,
    stdout: expect.stringContaining('added acme-plugin-slack, as slack'),
  })
  expect(
    await plugin('set', 'slack', 'room=null', 'tags=[a, b]', 'tags.2=c', 'note='),
  ).toMatchObject(OK)
  expect((await run()).stdout).toContain(
    'slack {"retry":{"times":3},"tags":["a","b","c"],"note":""}',
  )
  expect([has('acme'), has('cordis')]).toEqual([true, true])

  expect(await plugin('disable', 'slack')).toMatchObject(OK)
  expect(JSON.parse((await plugin('list', '--json')).stdout).entries.at(-1)).toMatchObject({
    id: 'slack',
    package: 'acme-plugin-slack',
    version: '1.0.0',
    state: 'disabled',
    layer: 'user',
  })
  expect(await plugin('enable', 'slack')).toMatchObject(OK)
  expect((await plugin('list')).stdout).toMatch(
    /^api +.\/api.mjs +enabled +config\nslack +acme-plugin-slack +1.0.0 +enabled +user$/m,
  )

  expect(await plugin('remove', 'slack')).toMatchObject(OK)
  expect([patch().trim(), has('acme-plugin-slack')]).toEqual(['# mine', false])
}, 120_000)

it('applies a bundle with its variables, and takes it out with its patches', async () => {
  const { plugin, run, patch, folder } = product()
  expect(await plugin('add', suite())).toMatchObject(
    refused('SUITE_PIN is not set', 'nothing was changed'),
  )
  expect(existsSync(join(folder, 'package.json'))).toBe(false)
  writeFiles(folder, { '.env': 'SUITE_PIN=987654' })
  expect(await plugin('add', suite())).toMatchObject(OK)
  expect(await plugin('set', 'two', 'n=1')).toMatchObject(OK)
  expect(patch()).toBe('- bundle: suite\n- id: two\n  merge:\n    n: 1\n')
  expect((await run()).stdout).toContain('one {"key":987654}')
  expect(await plugin('disable', 'suite')).toMatchObject(OK)
  expect((await run('explain', 'SUITE_PIN')).stdout).toContain('***')
  writeFiles(folder, { '.env': '' })
  expect(await run()).toMatchObject({ ...OK, stdout: expect.not.stringContaining('one') })
  expect(await plugin('enable', 'suite')).toMatchObject(refused('SUITE_PIN is not set'))
  expect((await plugin('list')).stdout).toContain('user, bundle suite')
  expect(await plugin('set', 'suite', 'a=1')).toMatchObject(refused('that package has one, two'))
  expect(await plugin('remove', 'two', '--safe')).toMatchObject(OK)
  expect(await plugin('remove', 'two')).toMatchObject(refused('run "acme plugin disable two"'))

  writeFiles(folder, {
    '.env': 'SUITE_PIN=x',
    'cordis.patch.yml': '- bundle: suite\n- { id: one, disabled: true }',
  })
  expect(await run()).toMatchObject(refused('SUITE_PIN must be', 'run "acme plugin disable suite"'))
  expect(await plugin('remove', 'suite')).toMatchObject(OK)
  expect(patch().trim()).toBe('')
}, 120_000)

describe('a fault in the layer of the user names the way out, and that works', () => {
  const BROKEN = { 'bad.mjs': 'throw new Error("cold")' }

  it.each([
    ['- insert: [{ id: bad, name: ./bad.mjs }]', 'disable bad'],
    ['- { id: gone, disabled: true }', 'remove gone'],
    ['- { id: store, disabled: true }', 'enable store'],
    ['- { id: api, use: ./bad.mjs }', 'remove api'],
    ['- insert: [{ name: absent }]', 'remove absent'],
    ['- bundle: absent', 'remove absent'],
    ['- insert: [{ id: api, name: ./bad.mjs }]', 'remove api'],
  ])('%s', async (text, command) => {
    const { run, plugin } = product({ ...BROKEN, 'cordis.patch.yaml': text })
    expect(await run()).toMatchObject(
      refused(`run "acme plugin ${command}"[^,]*, or add --safe\n$`),
    )
    expect(await plugin(...command.split(' '))).toMatchObject(OK)
    expect(await run()).toMatchObject(OK)
  })

  it('a file that does not parse', async () => {
    const { run, plugin } = product({ 'cordis.patch.yml': '- [' })
    expect(await run()).toMatchObject(refused('add --safe'))
    expect(await run('--safe')).toMatchObject(OK)
    expect(await plugin('disable', 'api')).toMatchObject(
      refused('cordis.patch.yml:2', 'has a fault'),
    )
    expect(await plugin('list')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('store'),
    })
  })

  it('a patch with no target, which kept the check from the plugins', async () => {
    const { plugin } = product({
      'cordis.patch.yml':
        '- { id: gone, disabled: true }\n- insert: [{ id: lost, name: ./lost.mjs }]',
    })
    expect(await plugin('remove', 'gone')).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/warning: .*lost\.mjs/),
    })
  })

  it('one of two faults, even where the first hid the second', async () => {
    const { plugin } = product({
      'exit.mjs': 'process.exit(3)',
      ...BROKEN,
      'cordis.patch.yml': '- insert: [{ id: a, name: ./exit.mjs }, { id: b, name: ./bad.mjs }]',
    })
    expect(await plugin('disable', 'a')).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('cold'),
    })
  })
})

it.each([
  [['disable', 'store'], 'for service "store".*disable this entry too'],
  [['disable', 'stor'], 'did you mean "store"'],
  [['remove', 'zzz'], 'no entry has the id "zzz"'],
  [['set', 'store', 'made.x=1'], 'is set by a !!js expression'],
  [['set', 'store', 'size=!!js nope'], 'nope is not defined'],
  [['add', '$(touch x); no-such-package'], '"npm add" failed'],
])('changes nothing for %j', async (args, text) => {
  const { plugin, folder } = product()
  expect(await plugin(...args)).toMatchObject(refused(text))
  expect(
    ['cordis.patch.yml', 'package.json', 'x'].filter((name) => existsSync(join(folder, name))),
  ).toEqual([])
})

it.each([
  [[], 'plugin needs an action'],
  [['ad'], 'did you mean "add"'],
  [['list', 'x'], 'too many arguments'],
  [['set', 'a'], 'an argument is missing'],
  [['set', 'a', 'b'], 'KEY=VALUE'],
  [['add', '--', '--global'], 'cannot begin with "-"'],
])('refuses the usage %j', async (args, text) => {
  expect(await runCli('plugin', ...(args as string[]))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(text),
  })
})

it("changes a project's own files, with its own package manager", async () => {
  const dir = install(scratch({ 'cordis.yml': '# ours\n[]\n', '.git/HEAD': '' }))
  offline(scratch())
  vi.spyOn(process, 'cwd').mockReturnValue(dir)
  const plugin = (...args) => runCli('plugin', ...args, '--config', join(dir, 'cordis.yml'))
  const config = () => readFileSync(join(dir, 'cordis.yml'), 'utf8')
  const bundle = (name) =>
    packageOf(name, {
      'cordis.patch.yml': `- insert: [{ id: ${name}-x, name: ./index.js }]`,
      'index.js': says(name),
    })

  expect(await plugin('add', packageOf('bad', { 'index.js': '' }))).toMatchObject(
    refused('run "npm remove bad"', 'exports no plugin', 'the config was not changed'),
  )
  expect(await plugin('add', bundle('first'))).toMatchObject(OK)
  expect(await plugin('add', 'first')).toMatchObject({
    ...OK,
    stdout: 'installed first 1.0.0 again\n',
  })
  writeFiles(dir, {
    'node_modules/second/package.json': '{}',
    'node_modules/second/cordis.patch.yml': '- insert: [{ id: second-x, name: first }]',
    'cordis.yml': `${config()}- bundle: second\n`,
  })
  expect(await plugin('disable', 'first-x')).toMatchObject(OK)
  expect(await plugin('remove', 'second-x')).toMatchObject(OK)
  expect(config()).toBe(
    '# ours\n- bundle: first\n  patches:\n    - id: first-x\n      disabled: true\n',
  )

  writeFiles(dir, {
    'package.json': '{ "packageManager": "bun@1", "dependencies": { "first": "1" } }',
  })
  expect(await plugin('add', 'x')).toMatchObject(refused('"bun \\w+" could not be run'))
  expect(await plugin('remove', 'first')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(
      'first stays installed; to uninstall it, run "bun remove first"',
    ),
  })
}, 120_000)

it('says why for an id that two includes have, a list, and an entry that `!!js` decides', async () => {
  const include = (id) => `{ id: ${id}, name: cordis:include, config: { path: part.yml } }`
  const { plugin } = product({
    'part.yml': '- { id: db, name: ./a.mjs, config: [1], disabled: !!js 1 > 2 }',
    'a.mjs': says('a'),
    'cordis.patch.yml': `- insert: [${include('east')}, ${include('west')}]`,
  })
  expect(await plugin('disable', 'db')).toMatchObject(refused('write one of east:db, west:db'))
  expect(await plugin('set', 'east:db', 'x=1')).toMatchObject(refused('"config" is a list'))
  expect((await plugin('list')).stdout).toMatch(/east:db .* undecided/)
})

it('makes its change on top of one that came while it checked', async () => {
  const { plugin, patch, folder } = product({
    'meddle.mjs': `import { appendFileSync, readFileSync } from 'node:fs'
      const file = new URL('cordis.patch.yml', import.meta.url)
      if (!readFileSync(file, 'utf8').includes('#')) appendFileSync(file, '# by hand\\n')
      export function apply() {}`,
    'cordis.patch.yml': '- insert: [{ id: m, name: ./meddle.mjs, disabled: true }]\n',
  })
  expect(await plugin('enable', 'm')).toMatchObject(OK)
  expect([patch(), existsSync(join(folder, '.cordis-plugins.lock'))]).toEqual([
    expect.stringMatching(/disabled: false.*\n# by hand/),
    false,
  ])
})

it('needs a home folder, and lets a fault of its own through', async () => {
  const { plugin } = product()
  vi.mocked(userConfigFolder).mockReturnValue(undefined)
  expect(await plugin('disable', 'api')).toMatchObject(refused('no home folder'))
  vi.mocked(userConfigFolder).mockReset()
  vi.spyOn(Draft.prototype, 'update').mockImplementation(() => null.x)
  expect(await plugin('disable', 'api')).toMatchObject(refused('uncaught exception'))
})

it("reads a bundle's variables, and names the way out of them", async () => {
  const { folder } = product({
    'cordis.patch.yml': '- bundle: suite\n- bundle: plain',
    'node_modules/plain/package.json': '{}',
    'node_modules/plain/cordis.patch.yml': '',
    'node_modules/suite/package.json': '{}',
    'node_modules/suite/cordis.patch.yml': '',
    'node_modules/suite/cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
      export default defineEnv({ variables: { SUITE_PIN: field.integer() } })`,
  })
  install(folder, 'cordis-boot')
  const options = { tools: true, defaultConfig: join(scratch({ 'a.yml': '[]' }), 'a.yml') }
  expect(await startOwnBin('acme', options, []).exited).toMatchObject(
    refused('SUITE_PIN is not set', '"acme plugin disable suite"'),
  )
})

it('removes a bundle that cannot be read with the patches for its entries', async () => {
  const mine = '- { id: store, merge: { size: 2 } }\n'
  const text = `- bundle: gone\n- { id: mailer, merge: { retries: 4 } }\n${mine}`
  const { plugin, patch } = product({ 'cordis.patch.yml': text })
  expect(await plugin('remove', 'gone')).toMatchObject(OK)
  expect(patch()).toBe(mine)
})

it('leaves the patches of other files when it removes a bundle that cannot be read', async () => {
  const other = '- { id: typo, merge: { k: 1 } }\n'
  const dir = scratch({ 'cordis.yml': '- bundle: gone\n', 'cordis.dev.patch.yml': other })
  const flags = ['--mode', 'dev', '--config', join(dir, 'cordis.yml')]
  expect(await runCli('plugin', 'remove', 'gone', ...flags)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('"typo", which no entry has'),
  })
  expect(readFileSync(join(dir, 'cordis.dev.patch.yml'), 'utf8')).toBe(other)
})

it('adds a bundle before the patches that wait for its entries', async () => {
  const mine = '- { id: b, merge: { n: 4 } }\n'
  const { plugin, patch } = product({
    'cordis.patch.yml': mine,
    'node_modules/mail/package.json': '{}',
    'node_modules/mail/cordis.patch.yml': '- insert: [{ id: b, name: ./b.mjs }]',
    'node_modules/mail/b.mjs': says('b'),
  })
  expect(await plugin('add', 'mail')).toMatchObject(OK)
  expect(patch()).toBe(`- bundle: mail\n${mine}`)
})

it('checks an entry that is enabled for one command only', async () => {
  const bundle = (code) => ({
    'node_modules/mail/package.json': '{}',
    'node_modules/mail/cordis.patch.yml': `- insert:\n  - { id: b, name: ./b.mjs, disabled: !!js "launcher.command !== 'serve'" }`,
    'node_modules/mail/b.mjs': code,
  })
  const { plugin, folder } = product(bundle('((('), {}, { serve: {} })
  expect(await plugin('add', 'mail')).toMatchObject(refused('b.mjs failed to import'))
  // The command's own patches may add the provider.
  writeFiles(folder, bundle(says('b', "export const inject = ['web']")))
  expect(await plugin('add', 'mail')).toMatchObject(OK)
})

it('refuses a setting that only a provider could mend, and says what it drops or cannot know', async () => {
  const { plugin } = product({
    'strict.mjs': `export const inject = ['store']
      export const Config = { '~standard': { validate: (value) => 'prot' in value ? { issues: [{ message: 'unknown key' }] } : { value } } }
      export function apply() {}`,
    'needy.mjs': says('needy', "export const inject = ['database']"),
    'cordis.patch.yml': `- insert: [{ id: s, name: ./strict.mjs, config: { at: !!js Date.now() } }, { id: n, name: ./needy.mjs, disabled: true }]
- { id: api, config: 1 }`,
  })
  expect(await plugin('set', 's', 'prot=1')).toMatchObject(refused('unknown key'))
  expect(await plugin('enable', 'n')).toMatchObject(refused('waits for service "database"'))
  expect((await plugin('remove', 'api')).stdout).toMatch(/^removed your settings for api/)
})

it('lets a start decide on a service that no plugin declares', async () => {
  const { plugin } = product({
    'db.mjs': "export const apply = (ctx) => void ctx.provide('database', 1)",
    'needy.mjs': says('needy', "export const inject = ['database']"),
    'cordis.patch.yml':
      '- insert: [{ id: db, name: ./db.mjs }, { id: n, name: ./needy.mjs, disabled: true }]',
  })
  expect(await plugin('enable', 'n')).toMatchObject(OK)
  expect(await plugin('remove', 'db')).toMatchObject(refused('waits for service "database"'))
  expect(await plugin('disable', 'db', 'n')).toMatchObject(OK)
})

it('only warns of a service if a start cannot decide, unless its provider is known to go', async () => {
  const entries =
    '- insert: [{ id: db, name: ./db.mjs }, { id: n, name: ./needy.mjs, disabled: true }]'
  const { plugin, folder } = product({
    'db.mjs': "export function apply() { throw new Error('the port is taken') }",
    'needy.mjs': says('needy', "export const inject = ['database']"),
    'cordis.patch.yml': entries,
  })
  const warned = { status: 0, stderr: expect.stringMatching(/warning: .*"database"/) }
  expect(await plugin('enable', 'n')).toMatchObject(warned)
  writeFiles(folder, { 'cordis.patch.yml': entries, '.env': 'CORDIS_STRICT=maybe' })
  expect(await plugin('enable', 'n')).toMatchObject(warned)
  expect(await plugin('disable', 'store')).toMatchObject(refused('service "store"'))
})

it.each([
  ['- bundle: mail', 'disable mail'],
  ['- insert: [{ id: a, name: mail/a.mjs }, { id: b, name: mail/b.mjs }]', 'disable a b'],
])('names a way out that takes along the entry that waits: %s', async (text, command) => {
  const { plugin, run } = product({
    'cordis.patch.yml': text,
    'node_modules/mail/package.json': '{ "dsh": { "bundle": { "patch": ["./dsh/patch.yml"] } } }',
    'node_modules/mail/dsh/patch.yml':
      '- insert: [{ id: mail, name: ../a.mjs }, { id: b, name: ../b.mjs }]\n- { id: api, config: 7 }',
    'node_modules/mail/a.mjs': "export function apply() { throw new Error('cold') }",
    'node_modules/mail/b.mjs': says('b', "export const inject = ['smtp']"),
  })
  expect(await run()).toMatchObject(refused(`cold.*run "acme plugin ${command}"`))
  expect(await plugin(...command.split(' '))).toMatchObject(OK)
  expect(await run()).toMatchObject({ ...OK, stdout: 'api undefined\n' })
})

it("points to the bundle for an entry that the bundle's own expression disables", async () => {
  const { plugin } = product({
    'cordis.patch.yml': '- bundle: mail',
    'node_modules/mail/package.json': '{}',
    'node_modules/mail/cordis.patch.yml':
      '- insert: [{ id: b, name: ./b.mjs, disabled: !!js 1 > 2 }]',
    'node_modules/mail/b.mjs': says('b'),
  })
  expect(await plugin('disable', 'b')).toMatchObject(refused('disable "mail" instead'))
  expect(await plugin('disable', 'mail')).toMatchObject(OK)
})

it('removes an entry of a project from each mode, unless one of them needs it', async () => {
  const dir = install(
    scratch({
      'cordis.yml':
        '- { id: db, name: ./db.mjs }\n- { id: n, name: ./needy.mjs, disabled: true }\n- { id: tools, name: cordis/tools.mjs }',
      'cordis.staging.patch.yml': '- { id: n, disabled: false }\n- { id: tools, config: 1 }\n',
      'db.mjs':
        "export const provide = 'db'\nexport const apply = (ctx) => void ctx.provide('db', 1)",
      'needy.mjs': says('needy', "export const inject = ['db']"),
      'package.json': '{ "dependencies": { "cordis": "4" } }',
      'node_modules/cordis/package.json': '{}',
      'node_modules/cordis/tools.mjs': says('tools'),
    }),
  )
  const plugin = (...args) => runCli('plugin', ...args, '--config', join(dir, 'cordis.yml'))
  expect(await plugin('remove', 'db')).toMatchObject(refused('"db"', 'in the mode "staging"'))
  expect(await plugin('remove', 'tools')).toMatchObject({
    ...OK,
    stdout: expect.not.stringContaining('uninstall'),
  })
  expect(readFileSync(join(dir, 'cordis.staging.patch.yml'), 'utf8')).not.toContain('tools')
  expect(existsSync(join(dir, 'node_modules/cordis/tools.mjs'))).toBe(true)
})

it('refuses a second provider, and keeps a package whose file is included', async () => {
  const { plugin, has } = product({
    'twin.mjs':
      "export const provide = 'store'\nexport const apply = (ctx) => void ctx.provide('store', 2)",
    'package.json': '{ "dependencies": { "kit": "1" } }',
    'node_modules/kit/tree.yml': '[]',
    'cordis.patch.yml':
      '- insert: [{ id: twin, name: ./twin.mjs, disabled: true }, { name: cordis:include, config: { path: kit/tree.yml } }]',
  })
  expect(await plugin('enable', 'twin')).toMatchObject(refused('"store"', 'nothing was changed'))
  await plugin('remove', 'kit')
  expect(has('kit')).toBe(true)
})
