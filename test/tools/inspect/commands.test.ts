import { spawnSync } from 'node:child_process'
import { chmodSync, existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { defineEnv, field } from '../../../src/env/index.ts'
import { explain } from '../../../src/tools/inspect/explain.ts'
import { diagram } from '../../../src/tools/inspect/graph.ts'
import { toned } from '../../../src/tools/inspect/output.ts'
import { overviewRows } from '../../../src/tools/inspect/status.ts'
import { bestEntries, treeRows } from '../../../src/tools/inspect/tree.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { runCli, startOwnBin } from '../../support/cli.ts'
import { writeFiles } from '../../support/scratch.ts'
import { enterProject, fast, git, hasProgram, secretsIn, SHOP, tableText } from './support.ts'

isolateProcessEnv()

describe('check', () => {
  it('passes a valid project, and lists what only --boot can check', async () => {
    enterProject({
      ...SHOP,
      'cordis.yml': SHOP['cordis.yml'] + `- { name: ./maybe.mjs, disabled: !!js "!ctx.get('x')" }`,
    })
    expect(await runCli('check')).toEqual({
      status: 0,
      stderr: '',
      stdout: `\
ok       6 entries checked, none started
unknown  who provides "cache"; "check --boot" finds out
unknown  whether these are enabled: ./maybe.mjs; "check --boot" finds out
`,
    })
    expect((await runCli('check', '--boot')).stdout).toMatch(
      /^ok {2}6 entries started in \d+ ms\n$/,
    )
  })

  it('lists environment and plugin problems, with stacks under CORDIS_DEBUG', async () => {
    enterProject({
      ...SHOP,
      '.env.local': 'SHOP_SEED=\nSHOP_PORT=x',
      'cache.mjs': 'throw new Error("no cache")',
    })
    process.env.CORDIS_DEBUG = '1'
    const { status, stdout, stderr } = await runCli('check')
    expect(status).toBe(1)
    expect(stdout.split('\n')[0]).toBe('failed   3 errors')
    expect(stderr).toMatch(
      /SHOP_PORT must be[^]*SHOP_SEED is empty[^]*cordis.yml:5:7: .*no cache[^]*at .*cache\.mjs:1/,
    )
  })

  it('prints only JSON with --json', async () => {
    enterProject({ 'cordis.yml': '[]', 'cordis.env.mjs': 'export default 1' })
    const { status, stdout, stderr } = await runCli('check', '--json')
    expect({ status, stderr }).toEqual({ status: 1, stderr: '' })
    expect(JSON.parse(stdout)).toMatchObject({
      version: 1,
      ok: false,
      booted: false,
      problems: [{ code: 'env-declarations-invalid' }],
    })
    expect((await runCli('check')).stdout).toBe('failed  1 error\n')
  })
})

describe('status', () => {
  it('shows every tier, aligned and with no secret', async () => {
    const dir = enterProject()
    git(dir, 'init', '-b', 'main')
    const cold = await runCli('status', '--fast')
    expect(cold.stdout).toMatch(/^SHOP_SEED +\.env\.local:2 +\(withheld: may be a secret\)$/m)
    const whole = await runCli('status')
    expect(whole.stdout).toContain(`project     shop 1.2.0 in ${dir}\ngit         main, dirty\n`)
    expect(whole.stdout).toContain('declared    5: 2 configured, 2 defaulted, 1 not set\n')
    expect(whole.stdout).toContain('   ├─ ./api.mjs    1.2.0  unknown  injects db, cache\n')
    const warm = await runCli('status', '--fast')
    expect(warm.stdout).toContain('plugins     4 imported (cached)\n')
    expect(warm.stdout).toMatch(
      /^SHOP_HOST +default in cordis\.env\.mjs +\(needs the declarations\)\nSHOP_NOTE +not set$/m,
    )
    expect(secretsIn([cold, whole, warm])).toEqual([])
  })

  it("omits git and the app for a built-in config, and shows the bin's own defaults", async () => {
    const defaultConfig = join(enterProject({ 'acme.yml': '[]' }), 'acme.yml')
    const declarations = defineEnv({ variables: { ACME_PORT: field.integer({ default: 80 }) } })
    const options = { defaultConfig, declarations, tools: true }
    const { stdout } = await startOwnBin('acme', options, ['status', '--fast']).exited
    expect(stdout).toMatch(/^ACME_PORT +default +80$/m)
    expect(stdout).not.toMatch(/^(?:git|app) /m)
  })

  it('describes a broken project and exits 0', async () => {
    enterProject({ '.env': 'not a line' })
    const { status, stdout } = await runCli('status', '--fast', '--mode', 'test')
    expect({ status, stdout }).toEqual({
      status: 0,
      stdout: expect.stringMatching(
        /config +the config cannot be read[^]*in mode test\ndeclared +none[^]*1 error, 1 warning[^]*Problems\n.*the config file does not exist/,
      ),
    })
  })

  it('escapes control characters in values, in text and in JSON', async () => {
    enterProject({ 'cordis.yml': '[]' })
    const value = 'a\x1b[2J\x9b\u202e\nb'
    expect(
      (await runCli('status', '--fast', '--env', `CORDIS_SNAPSHOT_FILE=${value}`)).stdout,
    ).toContain(String.raw`a\u001b[2J\u009b\u202e\nb`)
    expect(
      (await runCli('status', '--fast', '--json', '--env', `CORDIS_SNAPSHOT_FILE=${value}`)).stdout,
    ).toContain(String.raw`a\u001b[2J\u009b\u202e\nb`)
  })

  it('describes a detached head, a failed boot, a wrong version and a running app', async () => {
    enterProject({ 'cordis.yml': '[]' })
    const tier = (value) => ({ status: 'resolved', value })
    const text = tableText(
      overviewRows({
        ...(await fast()),
        git: tier({ commit: 'abcdef0123', dirty: false }),
        runtime: tier([
          {
            name: 'node',
            installed: { value: '20.0.0' },
            wanted: { value: '>=22' },
            satisfied: false,
          },
          { name: 'cordis' },
        ]),
        lastBoot: tier({ ok: false, ms: 7, at: 'noon' }),
        app: tier({ state: 'ready', url: 'http://127.0.0.1:1', pid: 9 }),
        problems: [{ severity: 'warning' }],
      }),
    )
    const environment = tier({
      variables: [],
      summary: { total: 1, configured: ['A'], defaulted: [] },
    })
    expect(tableText(overviewRows({ ...(await fast()), environment }))).toContain(
      '1: 1 configured, 0 defaulted\n',
    )
    expect(
      tableText(
        overviewRows({ ...(await fast()), lastBoot: tier({ ok: true, ms: 7, at: 'noon' }) }),
      ),
    ).toContain('ok in 7 ms, at noon')
    expect(text).toMatch(
      /detached at abcdef0, clean[^]*node 20.0.0 \(not >=22\), cordis not found[^]*failed in 7 ms[^]*ready at http:\/\/127.0.0.1:1, process 9/,
    )
  })
})

describe('a table', () => {
  it.each([
    [{}, '\x1b[31ma\x1b[39m  b\n'],
    [{ NO_COLOR: '1' }, 'a  b\n'],
    [{ TERM: 'dumb' }, 'a  b\n'],
  ])('is coloured on a terminal, unless the variables %j say no', (variables, text) => {
    Object.assign(process.env, { NO_COLOR: '', TERM: 'xterm' }, variables)
    expect(tableText([[toned('red', 'a'), 'b']], true)).toBe(text)
  })

  it('counts wide letters twice and combining marks not at all', () => {
    expect(
      tableText([
        ['商店', '1'],
        ['e\u0301', '2'],
      ]),
    ).toBe('商店  1\ne\u0301     2\n')
  })
})

describe('explain', () => {
  it('shows the effective value, its origin and the values it shadows', async () => {
    enterProject()
    process.env.SHOP_PORT = '3333'
    expect((await runCli('explain', 'SHOP_PORT', '--env', 'SHOP_PORT=4444')).stdout).toBe(`\
SHOP_PORT  command line               4444
  shadows  shell                      3333
  shadows  .env.local:1               2222
  shadows  .env:1                     1111
  shadows  default in cordis.env.mjs  8080
  Port to listen on
`)
  })

  it('takes a prefix, and another config', async () => {
    enterProject({ 'app/a.yml': '[]', '.env': 'A=1\nAB=2\nABC=3' })
    const { stdout } = await runCli('explain', '--json', '--config', 'app/a.yml', 'AB*')
    expect(JSON.parse(stdout).variables.map(({ name }) => name)).toEqual(['AB', 'ABC'])
  })

  it('prefers a whole name to a prefix, and suggests a name that is close', async () => {
    enterProject({ 'cordis.yml': '[]', '.env': 'A=1\nAB=2\nABC=3' })
    const snapshot = await fast()
    const names = (query) => explain(snapshot, query).variables.map(({ name }) => name)
    expect(names('AB')).toEqual(['AB'])
    expect(names('CORDIS_A')).toEqual(['CORDIS_APP_NAME'])
    expect(names(undefined)).toHaveLength(5)
    expect(explain(snapshot, 'CORDIS_AP_NAME').hint).toBe('did you mean "CORDIS_APP_NAME"?')
  })

  it('fails for a variable of the shell, and does not repeat a value that was pasted', async () => {
    enterProject()
    const result = await runCli('explain', 'HOME=token-value')
    expect(result).toEqual({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining('only the shell sets'),
    })
    expect(secretsIn(result)).toEqual([])
  })

  it('says why values are withheld', async () => {
    enterProject({ ...SHOP, 'cordis.env.mjs': 'throw new Error("broken")' })
    const result = await runCli('explain')
    expect(result).toMatchObject({
      stdout: expect.stringMatching(/^SHOP_SEED .*withheld.*\n {2}shadows +\.env:2$/m),
      stderr: expect.stringContaining('broken'),
    })
    expect(secretsIn(result)).toEqual([])
  })
})

describe('graph', () => {
  const ODD = [
    'a"b',
    'back\\slash\\N',
    '<b>&amp;</b>',
    '`code` **bold** $$x$$',
    'direction TB',
    '%%{init}%%',
    'two\nlines',
    '商店 ]) #35;',
    '',
  ]
  const oddEntries = ODD.map((name) => ({ specifier: name, state: 'unknown', provides: [name] }))
  const timed = [
    { specifier: 'group', state: 'active', startMs: 90 },
    { specifier: 'quick', state: 'active', parent: 0, startMs: 1, provides: ['db'] },
    { specifier: 'slow', state: 'active', parent: 0, startMs: 80, injects: ['db'] },
    { specifier: 'bad', state: 'failed', problem: { code: 'start-failed' } },
    { specifier: 'late', state: 'waiting', startMs: 2 },
  ]

  it('marks the slowest entry that is not a group', () => {
    expect(tableText(treeRows(timed))).toBe(`\
├─ group     active   90 ms
│  ├─ quick  active   1 ms             provides db
│  └─ slow   active   80 ms (slowest)  injects db
├─ bad       failed (start-failed)
└─ late      waiting  2 ms
`)
    expect(diagram('mermaid', 'a', timed)).toMatch(
      /e1 -->\|provides\| s0[^]*e2\["slow<br>active, 80 ms, slowest"\][^]*s0 -->\|injected\| e2[^]*style e3/,
    )
    expect(diagram('dot', 'a', timed)).toMatch(
      /e2 \[label="slow\\nactive, 80 ms, slowest", shape=box, color=[^]*e0 -> e2 \[style=dotted/,
    )
  })

  it('prefers the running app to the last boot, and still reports a newer failure', async () => {
    const dir = enterProject({
      ...SHOP,
      'cache.mjs': `if (process.env.BREAK) throw new Error("broken")\n${SHOP['cache.mjs']}`,
    })
    await runCli('check', '--boot')
    expect((await runCli('graph')).stdout).toMatch(
      /^cordis.yml: entries, as they started[^]*\(slowest\)/,
    )
    expect((await runCli('graph', '--env', 'BREAK=1')).stderr).toContain('broken')
    expect(bestEntries({ ...(await fast()), app: { value: { entries: timed } } }).entries).toBe(
      timed,
    )
    writeFiles(dir, { 'cordis.yml': 'a: b' })
    expect(await runCli('graph', '--format', 'dot')).toMatchObject({ status: 1, stdout: '' })
  })

  it('escapes Mermaid, Markdown and HTML syntax in a Mermaid label', () => {
    const labels = [
      ...diagram('mermaid', 'a', oddEntries).matchAll(/^ {2}s\d\(\["(.*)"\]\)$/gm),
    ].map(([, label]) => label)
    expect(labels.join('')).not.toContain('direction')
    expect(labels.join('').replace(/#\d+;/g, '')).toMatch(/^[a-zA-Z\d ,./商店]+$/)
    expect(
      labels.map((label) => label.replace(/#(\d+);/g, (_, code) => String.fromCharCode(code))),
    ).toEqual(ODD.map((name) => name.replace('\n', '\\u000a') || ' '))
  })

  it.skipIf(!hasProgram('dot'))(
    'escapes unusual names so that Graphviz draws them literally',
    () => {
      const { stdout, stderr } = spawnSync('dot', ['-Tjson'], {
        input: diagram('dot', 'a', oddEntries),
        encoding: 'utf8',
      })
      const drawn = JSON.parse(stdout)
        .objects.filter(({ name }) => name.startsWith('s'))
        .map(({ _ldraw_ }) => _ldraw_?.at(-1).text ?? '')
      expect(drawn).toEqual(ODD.map((name) => name.replace('\n', '\\u000a')))
      expect(stderr).not.toContain('Error')
    },
  )
})

it.each([
  ['mermaid', /^flowchart LR\n[^]*\.\/db\.mjs/],
  ['dot', /^digraph cordis \{\n[^]*\.\/db\.mjs/],
])('graph --format %s draws the project', async (format, drawing) => {
  enterProject()
  expect(await runCli('graph', '--format', format)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(drawing),
  })
})

it("explains a flag's default of false, which sets no variable", async () => {
  enterProject({
    'cordis.yml': '[]',
    'cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
      export default defineEnv({ variables: { SHOP_DRY: field.flag({ default: false }) } })`,
  })
  expect((await runCli('explain', 'SHOP_DRY')).stdout).toMatch(/SHOP_DRY +default in .* false/)
})

it.skipIf(process.platform === 'win32')('runs git only for the tools that show it', async () => {
  const dir = enterProject({
    'cordis.yml': '[]',
    '.git/config': '',
    'bin/git': '#!/bin/sh\n: > asked',
  })
  chmodSync(join(dir, 'bin/git'), 0o755)
  process.env.PATH = join(dir, 'bin')
  for (const tool of ['check', 'explain', 'config', 'graph']) await runCli(tool)
  expect(existsSync('asked')).toBe(false)
  await runCli('status', '--fast')
  expect(existsSync('asked')).toBe(true)
})
