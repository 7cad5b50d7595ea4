import { execFileSync, spawn } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { createApp } from '../../../src/app/app.ts'
import { stampOf } from '../../../src/system/state.ts'
import { Cache } from '../../../src/tools/inspect/cache.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { runCli } from '../../support/cli.ts'
import { scratch, writeFiles } from '../../support/scratch.ts'
import {
  codesOf,
  declare,
  enterProject,
  fast,
  full,
  secretsIn,
  SHOP,
  stateFiles,
  variablesOf,
} from './support.ts'

isolateProcessEnv()

const statusesOf = ({ config, declarations, plugins, lastBoot }) => ({
  config: config.status,
  declarations: declarations.status,
  plugins: plugins.status,
  lastBoot: lastBoot.status,
})
const ALL_CACHED = {
  config: 'cached',
  declarations: 'cached',
  plugins: 'cached',
  lastBoot: 'cached',
}
const NONE_CACHED = {
  config: 'resolved',
  declarations: 'unavailable',
  plugins: 'unavailable',
  lastBoot: 'unavailable',
}

describe('a full snapshot', () => {
  it('gives each value with its source', async () => {
    const dir = enterProject()
    Object.assign(process.env, { ONLY_THE_SHELL: 'x', SHOP_NOTE: 'from the shell' })
    const snapshot = await full({ overrides: { SHOP_PORT: '3333' } })
    const at = (file, line) => ({ file: join(dir, file), line })
    expect(snapshot).toMatchObject({
      version: 1,
      problems: [],
      app: { status: 'unavailable' },
      lastBoot: { status: 'unavailable' },
    })
    expect(snapshot.project.value).toMatchObject({
      root: dir,
      version: { value: '1.2.0', source: at('package.json', 4) },
      scripts: [
        { name: 'version' },
        {
          name: 'start',
          value: 'DEPLOY_TOKEN=*** LEVEL=2 cordis-boot run',
          source: at('package.json', 2),
        },
      ],
    })
    expect(snapshot.runtime.value).toMatchObject([
      { name: 'node', installed: { value: process.versions.node }, satisfied: true },
      { name: 'cordis', wanted: { source: at('package.json', 6) }, satisfied: true },
      { name: '@cordisjs/plugin-loader', installed: { value: expect.stringMatching(/^1\./) } },
    ])
    expect(snapshot.plugins.value.entries[2]).toEqual({
      specifier: './api.mjs',
      parent: 1,
      source: { ...at('cordis.yml', 4), column: 7 },
      state: 'unknown',
      module: join(dir, 'api.mjs'),
      version: snapshot.project.value.version,
      injects: ['db', 'cache'],
    })
    const variables = variablesOf(snapshot)
    expect(variables.SHOP_PORT).toEqual({
      name: 'SHOP_PORT',
      value: '3333',
      secret: false,
      description: 'Port to listen on',
      origin: { layer: 'override' },
      shadowed: [
        { layer: 'project', ...at('.env.local', 1), value: '2222' },
        { layer: 'project', ...at('.env', 1), value: '1111' },
        { layer: 'default', file: join(dir, 'cordis.env.mjs'), value: '8080' },
      ],
    })
    expect(variables.ONLY_THE_SHELL).toBeUndefined()
    expect(snapshot.environment.value.summary).toEqual({
      configured: ['SHOP_PORT', 'SHOP_SEED', 'SHOP_NOTE'],
      defaulted: ['SHOP_HOST', 'SHOP_SALT'],
      total: 5,
    })
    expect(process.env.SHOP_SEED).toBeUndefined()
  })

  it('holds no secret, and its cache holds no values or problem messages', async () => {
    enterProject({
      ...SHOP,
      'cache.mjs':
        'throw new Error(`plain words ${process.env.SHOP_SEED} ${process.env.SHOP_PORT}`)',
    })
    await runCli('check', '--boot', '--json')
    const snapshot = await full()
    expect(snapshot.problems[0].message).toContain('plain words *** 2222')
    expect(variablesOf(snapshot).LINK).toMatchObject({ value: '***', secret: true })
    expect((await runCli('explain', 'DB')).stdout).toContain('postgres://me:***@db/shop')
    expect(secretsIn([snapshot, await fast(), stateFiles()])).toEqual([])
    const contents = Object.values(stateFiles()).map((text) =>
      JSON.stringify(JSON.parse(text).content.value),
    )
    expect(contents).toHaveLength(4)
    expect(contents.join()).not.toMatch(/plain words|"2222"|8080|default-host|Port to listen/)
    expect((await fast()).problems).toMatchObject([
      { code: 'import-failed', severity: 'error', entry: './cache.mjs', position: { line: 5 } },
    ])
  })

  it.each([
    [
      'postgres://db/shop?user=me&password=a=b&ssl=1',
      'postgres://db/shop?user=me&password=***&ssl=1',
    ],
    ['https://example.com/?api_key=abc#top', 'https://example.com/?api_key=***#top'],
    ['host=db password="a token=b" port=1', 'host=db password="***" port=1'],
    ['Server=db;Password=a&b', 'Server=db;Password=***'],
    ['--token= --level=2', '--token= --level=2'],
  ])('masks a secret that is named inside %s', async (value, shown) => {
    enterProject({
      'cordis.yml': '[]',
      'package.json': JSON.stringify({ scripts: { start: `URL=${value}` } }),
    })
    // One of our own variables, since those are listed like declared ones.
    const snapshot = await fast({ overrides: { CORDIS_SNAPSHOT_FILE: value } })
    expect(variablesOf(snapshot).CORDIS_SNAPSHOT_FILE.value).toEqual(shown)
    expect(snapshot.project.value.scripts[0].value).toBe(`URL=${shown}`)
  })

  it('hides declared secrets in a subfolder that finds .env but not the config', async () => {
    enterProject({ ...SHOP, 'sub/file': '' })
    for (const snapshot of [await full({ cwd: 'sub' }), await fast({ cwd: 'sub' })]) {
      expect(codesOf(snapshot)).toEqual(['config-missing'])
      expect(variablesOf(snapshot).SHOP_SEED.origin.line).toBe(2)
      expect(secretsIn(snapshot)).toEqual([])
    }
  })
})

describe('a fast snapshot', () => {
  it('agrees with a full snapshot, and omits values that need project code', async () => {
    enterProject({
      ...SHOP,
      '.env.test': 'SHOP_PROT=1\nSUM=${CORDIS_CHECKSUM}\nLOST=${NOWHERE}\nSHOP_SEED=\n',
    })
    const complete = await full({ mode: 'test' })
    const quick = await fast({ mode: 'test' })
    for (const tier of ['project', 'git', 'runtime', 'config', 'plugins', 'declarations'])
      expect(quick[tier].value, tier).toEqual(complete[tier].value)
    expect(quick.problems).toEqual(complete.problems)
    expect(codesOf(quick)).toEqual(['env-reference-unset', 'env-missing', 'env-undeclared'])
    expect(complete.environment.value).toMatchObject({
      ...quick.environment.value,
      validated: true,
    })
    const absent = quick.environment.value.variables
      .filter(({ value, origin }) => origin && value === undefined)
      .map(({ name }) => name)
    expect(absent).toEqual([
      'CORDIS_CHECKSUM',
      'CORDIS_CHECKSUM_CHANGED',
      'DB',
      'SHOP_HOST',
      'SHOP_SALT',
      'SITE',
      'SUM',
    ])
  })

  it('does not guess at a value that extends its own default', async () => {
    enterProject({
      ...SHOP,
      '.env.local': 'SHOP_HOST=a.${SHOP_HOST}\nSHOP_NOTE=${SHOP_NOTE:-none}\n',
    })
    expect(variablesOf(await full()).SHOP_HOST.value).toBe('a.default-host')
    const { SHOP_HOST, SHOP_NOTE } = variablesOf(await fast())
    expect(SHOP_HOST.value).toBeUndefined()
    expect(SHOP_NOTE.value).toBe('none')
  })

  it('runs no project code and writes nothing', async () => {
    const mark = 'process.getBuiltinModule("fs").writeFileSync("ran", "")'
    enterProject({
      'cordis.env.mjs': mark,
      'a.mjs': mark,
      'cordis.yml': `- name: ./a.mjs\n  disabled: !!js ${mark}`,
    })
    expect(statusesOf(await fast())).toEqual(NONE_CACHED)
    expect(existsSync('ran')).toBe(false)
    expect(stateFiles()).toEqual({})
  })

  it('withholds values while the cache is cold or a declarations import changed', async () => {
    const dir = enterProject({
      ...SHOP,
      '.env.local': 'SHOP_SEED=seed-value-2\nSELF=${SELF:-a}\n',
      'cordis.env.mjs': `import { secret } from './policy.mjs'
        ${declare('{ variables: { SHOP_SEED: field.text({ secret }) } }')}`,
      'policy.mjs': 'export const secret = false',
    })
    const cold = await fast()
    expect(variablesOf(cold).SHOP_SEED).toEqual({
      name: 'SHOP_SEED',
      origin: expect.anything(),
      shadowed: [{ layer: 'project', file: join(dir, '.env'), line: 2 }],
    })
    expect(cold.problems).toEqual([])
    expect(cold.environment.value.summary).toBeUndefined()
    await full()
    expect(variablesOf(await fast()).SHOP_SEED.value).toBe('seed-value-2')
    writeFiles(dir, { 'policy.mjs': 'export const secret = true' })
    expect(secretsIn(await fast())).toEqual([])
  })

  it('shows plain values at once where nothing is declared', async () => {
    enterProject({ 'cordis.yml': '[]', '.env': 'COLOUR=on\nAPI_TOKEN=token-value\nOTHER_TOKEN=' })
    expect(variablesOf(await fast())).toMatchObject({
      COLOUR: { value: 'on' },
      API_TOKEN: { value: '***' },
      OTHER_TOKEN: { value: '' },
    })
  })

  it.skipIf(process.platform === 'win32')('reads a .env that is a pipe only once', async () => {
    const { '.env': _, ...files } = SHOP
    enterProject(files)
    await full()
    execFileSync('mkfifo', ['.env'])
    const writer = spawn('sh', ['-c', 'echo ready; echo PIPED=yes > .env'])
    onTestFinished(() => void writer.kill())
    await new Promise((resolve) => writer.stdout.once('data', resolve))
    expect(variablesOf(await fast()).PIPED.value).toBe('yes')
  })

  it('reports the problems of an invalid config, and does not cache it', async () => {
    enterProject({ 'cordis.yml': '- config: {}' })
    await full()
    expect(await fast()).toMatchObject({
      config: { status: 'resolved', value: { entries: [{ specifier: '(no name)' }] } },
      problems: [{ code: 'entry-invalid' }],
    })
  })
})

describe('the cache', () => {
  it('expires only what depends on a changed file', async () => {
    const dir = enterProject()
    await runCli('check', '--boot')
    const cached = stateFiles()
    const ofPlugins = { plugins: 'unavailable', lastBoot: 'unavailable' }
    const expiredBy = {
      'README.md': {},
      '.env': { lastBoot: 'unavailable' },
      'api.mjs': ofPlugins,
      'helper.mjs': ofPlugins,
      'cordis.env.mjs': { declarations: 'unavailable', lastBoot: 'unavailable' },
      'cordis.yml': { ...ofPlugins, config: 'resolved' },
      'package-lock.json': { ...NONE_CACHED, config: 'cached' },
    }
    for (const [file, expired] of Object.entries(expiredBy)) {
      const before = stampOf(join(dir, file))
      writeFiles(dir, { [file]: `${SHOP[file] ?? ''}\n` })
      expect(statusesOf(await fast()), file).toEqual({ ...ALL_CACHED, ...expired })
      // As if the check had seen this edit, which saves running it again.
      const [from, to] = [before, stampOf(join(dir, file))].map((stamp) =>
        JSON.stringify([join(dir, file), stamp]),
      )
      for (const path of Object.keys(cached)) {
        const stored = JSON.parse(readFileSync(path, 'utf8').replace(from, to))
        writeFileSync(
          path,
          JSON.stringify({ ...stored, length: JSON.stringify(stored.content).length }),
        )
      }
    }
  })

  it('misses in another mode, and for a file that is damaged or of another version', async () => {
    enterProject()
    await full()
    expect(statusesOf(await fast({ mode: 'production' }))).toEqual({
      ...ALL_CACHED,
      plugins: 'unavailable',
      lastBoot: 'unavailable',
    })
    const cached = Object.entries(stateFiles())
    for (const corrupt of [
      (text) => text.slice(0, 40),
      (text) => text.replace('"version":1', '"version":2'),
      (text) => text.replace('"value":{', '"value":{"x":1,'),
    ]) {
      for (const [file, text] of cached) writeFileSync(file, corrupt(text))
      expect(statusesOf(await fast()), String(corrupt)).toEqual(NONE_CACHED)
    }
  })

  it('misses if an input changed during the read, but not if stat fails on one', () => {
    const dir = scratch({ input: '' })
    const app = createApp({ name: 'shop' })
    const tier = { status: 'resolved', source: { constant: '' }, value: 1 } as const
    new Cache(app, dir, 0).write('plugins', tier, [join(dir, 'input')])
    symlinkSync('loop', join(dir, 'loop'))
    new Cache(app, dir, Infinity).write('config', tier, [join(dir, 'input'), join(dir, 'loop')])
    expect(new Cache(app, dir).read('plugins').status).toBe('unavailable')
    expect(new Cache(app, dir).read('config').status).toBe('cached')
  })
})

describe('the project', () => {
  it('warns of a version outside its range, and hides a token in a dependency', async () => {
    const manifest = {
      engines: { node: '<4' },
      devDependencies: { cordis: 'git+https://token-value@example.com/cordis.git' },
    }
    enterProject({ 'cordis.yml': '[]', 'package.json': `\ufeff${JSON.stringify(manifest)}` })
    const snapshot = await fast()
    expect(snapshot.problems).toMatchObject([
      { code: 'version-mismatch', severity: 'warning', position: { line: 1 } },
    ])
    expect(snapshot.runtime.value[1]).not.toHaveProperty('satisfied')
    expect(secretsIn(snapshot)).toEqual([])
  })

  it.each([
    ['package.json', 'is not valid JSON'],
    ['package.json/x', 'is a directory'],
  ])('warns when package.json cannot be used (%s)', async (file, text) => {
    enterProject({ 'cordis.yml': '[]', [file]: '{' })
    expect((await fast()).problems).toMatchObject([
      { code: 'package-unreadable', message: `this file ${text}` },
    ])
  })

  it('finds its root above the config, but not outside the repository', async () => {
    const dir = enterProject({ 'package.json': '{}', 'app/cordis.yml': '[]' })
    expect((await fast({ cwd: 'app' })).project.value.root).toBe(dir)
    mkdirSync('app/.git')
    expect((await fast({ cwd: 'app' })).project.value.root).toBe(join(dir, 'app'))
  })
})

describe('package.json', () => {
  it.each([
    ['~>4.0.0-rc.1', true],
    ['^3 || ^5', false],
    ['workspace:*', undefined],
    ['latest', undefined],
  ])('asks for cordis %s, which is satisfied: %s', async (cordis, satisfied) => {
    enterProject({
      'cordis.yml': '[]',
      'package.json': JSON.stringify({ dependencies: { cordis } }),
    })
    expect((await fast()).runtime.value[1].satisfied).toBe(satisfied)
  })

  it('gets a warning at a line that is not UTF-8', async () => {
    enterProject({
      'cordis.yml': '[]',
      'package.json': Buffer.from('{\n"name": "caf\xe9" }', 'latin1'),
    })
    expect((await fast()).problems).toMatchObject([
      { code: 'package-unreadable', position: { line: 2 }, hint: 'save the file as UTF-8' },
    ])
  })
})
