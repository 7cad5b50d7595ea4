// One definition of an app: its commands, in a bin and in a test.
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { defineApp, ownProcess } from '../../src/bin/index.ts'
import { defineEnv, field } from '../../src/env/index.ts'
import { uninstallFailLoud } from '../../src/fail-loud.ts'
import { BootError } from '../../src/index.ts'
import { bootForTest } from '../../src/test/index.ts'
import { never, project } from '../support/app.ts'
import { runCli, startOwnBin } from '../support/cli.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { runNode } from '../support/spawn.ts'

const declarations = defineEnv({
  variables: { ACME_PORT: field.integer({ default: 80 }), ACME_TOKEN: field.text() },
})

/** An app whose `orders import` switches its server off, and calls `run`. */
function acme(run, { files = {}, ...more } = {}) {
  const dir = project({
    'acme.yml': '- { id: store, name: cordis:store }\n- { id: server, name: cordis:api }',
    ...files,
  })
  vi.stubEnv('XDG_CONFIG_HOME', dir)
  vi.stubEnv('XDG_STATE_HOME', dir)
  const started = []
  const app = defineApp({
    defaultConfig: join(dir, 'acme.yml'),
    declarations,
    builtins: {
      store: (ctx) => void ctx.provide('orders', []),
      api: (ctx) => {
        started.push('api')
        ctx.provide('api', {})
      },
    },
    flags: { port: { type: 'string', env: 'ACME_PORT' } },
    commands: {
      serve: {},
      'orders list': {},
      'orders import': {
        args: '<file>',
        flags: { dry: { type: 'boolean' }, tag: { type: 'string', multiple: true } },
        patches: [{ id: 'server', disabled: true }],
        optional: ['ACME_TOKEN'],
        run,
      },
    },
    ...more,
  })
  return { app, dir, started }
}

const nothing = () => {}

const IMPORT = ['orders', 'import', 'a.txt']

const inBin = (app, argv) => startOwnBin('acme', app, argv).exited

async function inTest(app, argv) {
  try {
    await using run = await bootForTest(app, { argv, name: 'acme' })
    const status = await run.launcher.exited
    return { status, stderr: run.warnings.map((line) => `${line}\n`).join('') }
  } catch (error) {
    return { status: error.problems[0].code === 'usage' ? 2 : 1, stderr: `${error.message}\n` }
  }
}

describe.each([
  ['in a bin', inBin],
  ['in a test', inTest],
])('a command that does a job, %s', (_, runWith) => {
  it('gets the tree, its arguments, its flags and the typed values', async () => {
    let seen
    const { app, started } = acme(({ ctx, args, flags, env, signal }) => {
      const { orders, launcher } = ctx
      seen = { orders, args, flags, env, aborted: signal.aborted, values: launcher.values }
    })
    expect(await runWith(app, [...IMPORT, '--port', '81'])).toMatchObject({ status: 0, stderr: '' })
    expect(seen).toEqual({
      orders: [],
      args: ['a.txt'],
      flags: { port: '81', dry: false, tag: [] },
      env: { ACME_PORT: 81 },
      values: { ACME_PORT: 81 },
      aborted: false,
    })
    expect(started).toEqual([])
  })

  it.each([
    [async () => 3, 3, /^$/],
    [() => 'done', 0, /^$/],
    [() => 256, 1, /^acme: orders import failed: an exit status is .* not 256.*\n$/],
    [
      () => Promise.reject(new Error('no disk')),
      1,
      /^acme: orders import failed: no disk \(.*\)\n$/,
    ],
    [
      () =>
        Promise.reject(new BootError('x', [{ code: 'usage', severity: 'error', message: 'no' }])),
      2,
      /^acme: no\n$/,
    ],
  ])('ends as its result says: %#', async (run, status, stderr) => {
    expect(await runWith(acme(run).app, IMPORT)).toMatchObject({
      status,
      stderr: expect.stringMatching(stderr),
    })
  })

  it('fails when a plugin has failed meanwhile', async () => {
    const { app } = acme(({ ctx }) =>
      ctx.plugin(() => Promise.reject(new Error('late'))).then(null, () => {}),
    )
    expect((await runWith(app, IMPORT)).status).toBe(1)
  })

  it('is not run when a plugin has asked to exit', async () => {
    let hasRun = false
    const run = () => void (hasRun = true)
    const quit = {
      inject: ['launcher'],
      apply: (ctx) => void ctx.launcher.ready.then(() => ctx.launcher.exit(4)),
    }
    const { app } = acme(run, { patches: [{ id: 'store', use: quit }] })
    expect((await runWith(app, IMPORT)).status).toBe(4)
    expect(hasRun).toBe(false)
  })

  it.each([
    [['orders'], '"orders" is only the start of a command; write "orders list" or "orders import"'],
    [['orders', 'imprt', 'a'], 'unknown command "orders imprt"; did you mean "orders import"?'],
    [['orders', 'wipe'], 'unknown command "orders wipe"; write "orders list" or "orders import"'],
    [['ordrs', 'import'], 'unknown command "ordrs"; did you mean "orders"?'],
    [['orders', 'import'], '<file> is missing; usage: acme orders import <file>'],
    [['serve', '--dry'], 'unknown flag --dry; it belongs to "orders import"'],
    [[...IMPORT, '--port', 'x'], '--port must be a whole number; see acme --help'],
    [[], 'no command was given; see acme --help'],
  ])('refuses %j', async (argv, line) => {
    expect(await runWith(acme(nothing).app, argv)).toMatchObject({
      status: 2,
      stderr: `acme: ${line}\n`,
    })
  })

  it('requires for the other commands what one can do without', async () => {
    const { status, stderr } = await runWith(acme(nothing).app, ['serve'])
    expect([status, stderr]).toEqual([1, expect.stringContaining('ACME_TOKEN is not set')])
  })
})

describe('a command in a bin', () => {
  it('is told of a signal, and its error is then no failure', async () => {
    let begin
    const begun = new Promise((resolve) => (begin = resolve))
    const { app } = acme(
      ({ signal }) => new Promise((_, reject) => begin(signal.addEventListener('abort', reject))),
    )
    const { proc, exited } = startOwnBin('acme', app, IMPORT)
    await begun
    proc.emit('SIGINT')
    expect(await exited).toMatchObject({ status: 130, stderr: '' })
  })

  it('fails when it can never end', async () => {
    const run = () => never(setImmediate(() => process.emit('beforeExit', 0)))
    const { exited } = startOwnBin('acme', acme(run).app, IMPORT)
    expect(await exited).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(
        'orders import did not finish, and the process has nothing left',
      ),
    })
  })

  it('stores the checksums only after it has succeeded', async () => {
    const changed = []
    const results = [1, 0, 0]
    const run = ({ ctx }) => (
      changed.push(ctx.launcher.env.CORDIS_CHECKSUM_CHANGED),
      results.shift()
    )
    const { app } = acme(run, {
      declarations: defineEnv({
        variables: { ACME_TOKEN: field.text() },
        checksums: { default: ['*.yml'] },
      }),
    })
    while (results.length > 0) await inBin(app, IMPORT)
    expect(changed).toEqual(['true', 'true', 'false'])
  })

  it('shows on the launch', async () => {
    const { proc } = fakeProcess([...IMPORT, '--dry'], 'acme')
    expect(await ownProcess('acme', acme(nothing).app, proc)).toMatchObject({
      command: 'orders import',
      args: ['a.txt'],
      flags: { dry: true, tag: [] },
    })
  })

  it('has help for a group, and none for files that are never read', async () => {
    const { stdout } = await inBin(acme(nothing, { projectEnv: false }).app, ['orders', '--help'])
    expect(stdout).toContain('orders import <file>')
    expect(stdout).not.toContain('.env')
  })

  it("has its patches over the user's, and under --patch", async () => {
    const on = '- { id: server, disabled: false }'
    const { app, started } = acme(nothing, { files: { 'acme/cordis.patch.yml': on, 'on.yml': on } })
    await inBin(app, IMPORT)
    expect(started).toEqual([])
    await inBin(app, [...IMPORT, '--patch', join(process.cwd(), 'on.yml')])
    expect(started).toEqual(['api'])
  })
})

describe('what waits for an entry that the command has switched off', () => {
  const WAITER = `export const inject = ['web'], provide = 'hooks'; export function apply(ctx) { ctx.provide('hooks', 1) }`
  const run = async (provider, files = {}, inject = 'hooks') => {
    const config = `${provider}
- { name: ./waiter.mjs }
- { name: cordis:store, inject: [${inject}] }`
    const { app } = acme(nothing, { files: { 'acme.yml': config, 'waiter.mjs': WAITER, ...files } })
    return inTest(app, IMPORT)
  }
  const MODULE = '- { id: server, name: ./web.mjs }'
  const NEVER_IMPORTED = 'throw new Error("imported");'

  it.each([
    ['a group', '- { id: server, name: cordis:group, config: [{ id: web, name: absent }] }'],
    [
      'a group that stays on',
      '- { id: server, group: true, name: cordis:group, config: [{ id: web, name: absent }] }',
    ],
    [
      'an include',
      '- { id: server, name: cordis:include, config: { path: ./more.yml } }',
      {
        'more.yml':
          '- { id: web, name: a }\n- { name: cordis:include, config: { path: ./more.yml } }',
      },
    ],
  ])('is left out, when the service is known from %s', async (_, provider, files) => {
    expect(await run(provider, files)).toEqual({ status: 0, stderr: '' })
  })

  const withWaiter = (api, inject) => {
    const patches = [{ insert: [{ name: 'cordis:waiter', inject }] }]
    return acme(nothing, { patches, builtins: { store: nothing, waiter: nothing, api } }).app
  }

  it.each([[['server']], [['web']], [['web', 'other']]])(
    "is left out when it needs %j, of the entry's id and a builtin's provide",
    async (inject) => {
      const app = withWaiter({ provide: 'web', apply: nothing }, inject)
      expect(await inTest(app, IMPORT)).toEqual({ status: 0, stderr: '' })
    },
  )

  it('is told to add the "provide" of a builtin', async () => {
    const app = withWaiter((ctx) => void ctx.provide('web', 1), ['web'])
    expect(await inTest(app, IMPORT)).toEqual({
      status: 1,
      stderr: expect.stringContaining(
        `disables (cordis:api) provides it, name it in that plugin's "provide"`,
      ),
    })
  })

  it("is told to use the id, whatever a module's text says", async () => {
    const files = { 'web.mjs': `${NEVER_IMPORTED} // the host must provide 'web'` }
    expect(await run(MODULE, files)).toEqual({
      status: 1,
      stderr: expect.stringContaining('(./web.mjs) provides it, make its name the id of the entry'),
    })
  })
})

describe('bootForTest with an app', () => {
  it("takes the command line in parts, and reads no file of the user's", async () => {
    let given
    const run = (call) => void (given = call)
    const { app } = acme(run, { files: { 'acme/cordis.patch.yml': 'broken: [' } })
    await using tested = await bootForTest(app, {
      name: 'acme',
      command: 'orders import',
      args: ['-a'],
      flags: { dry: true, tag: ['x', 'y'] },
      env: { XDG_CONFIG_HOME: process.cwd() },
    })
    await tested.launcher.exited
    expect(given).toMatchObject({ args: ['-a'], flags: { dry: true, tag: ['x', 'y'] } })
  })

  it('boots the shared tree when it is given no command line', async () => {
    const { app, started } = acme(nothing)
    await using tested = await bootForTest(app, { env: { ACME_TOKEN: 't' } })
    expect([started, tested.launcher.command]).toEqual([['api'], undefined])
  })

  it("lists the command's failure, but none that a stop has caused", async () => {
    await using failed = await bootForTest(acme(() => JSON.parse('{')).app, { argv: IMPORT })
    await failed.launcher.exited
    expect(failed.problems()).toMatchObject([{ code: 'command-failed' }])
    const { app } = acme(
      ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject)),
    )
    const stopped = await bootForTest(app, { argv: IMPORT })
    await stopped.stop()
    expect(stopped.warnings).toEqual([])
  })

  it.each([
    [{ argv: ['--help'] }, 'does not start the app'],
    [{ argv: ['check'] }, 'does not start the app'],
    [{ argv: ['serve'], command: 'serve' }, 'not both'],
  ])('refuses %j', async (options, text) => {
    await expect(bootForTest(acme(nothing, { tools: true }).app, options)).rejects.toThrow(text)
  })

  it('takes argv only with an app', async () => {
    await expect(bootForTest('cordis.yml', { argv: [] })).rejects.toThrow('defineApp()')
  })
})

it.each([
  [{ comands: {} }, 'defineApp() has no option "comands"; did you mean "commands"?'],
  [{ commands: { a: { run: 1 } } }, 'the option "run" of the command "a" must be a function'],
  [{ commands: { 'a  b': {} } }, '"a  b" cannot name a command'],
  [{ declarations, commands: { a: { optional: ['ACME_TOKN'] } } }, 'did you mean "ACME_TOKEN"?'],
  [{ declarations, commands: { a: { optional: ['X'] } } }, 'names X, which is not declared'],
  [{ patches: [5] }, /^in the "patches" of the app, .*is not a map$/],
  [
    { commands: { a: { patches: ['a.yml', { id: 'a', disabeld: true }] } } },
    /command "a".*"disabeld"/,
  ],
  [
    { flags: { a: { type: 'boolean', short: 'x' }, b: { type: 'boolean', short: 'x' } } },
    '--a and --b',
  ],
])('defineApp refuses %j at once', (definition, text) => {
  expect(() => defineApp(definition)).toThrow(text)
})

describe('a mistake in defineApp, before installFailLoud', () => {
  it('is one line', async () => {
    const files = {
      'acme.mjs': `import './app.mjs'`,
      'app.mjs': `import { defineApp } from 'cordis-boot/process'\ndefineApp({ comands: {} })`,
    }
    const cwd = install(scratch(files), 'cordis-boot')
    expect(await runNode(['acme.mjs'], { cwd })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^acme: .*did you mean "commands"\? \(app.mjs:2:1\)\n$/),
    })
  })

  it.each([0, 1])('leaves the process with one handler, where it had %i', (count) => {
    const runners = process.listeners('uncaughtException')
    process.removeAllListeners('uncaughtException')
    if (count) process.on('uncaughtException', () => {})
    expect(() => defineApp({ comands: {} })).toThrow(TypeError)
    process.emit('uncaughtExceptionMonitor', new Error())
    const handlers = process.listenerCount('uncaughtException')
    uninstallFailLoud(process)
    process.removeAllListeners('uncaughtException')
    for (const runner of runners) process.on('uncaughtException', runner)
    expect(handlers).toBe(1)
  })
})

describe("an app's prepare", () => {
  const files = { 'acme.yml': '- { name: cordis:store, config: !!js homePath("data") }' }

  it('runs with the launcher, in a bin and in a test', async () => {
    const seen = []
    const { app } = acme(nothing, {
      files,
      commands: undefined,
      declarations: undefined,
      builtins: { store: (_, config) => void seen.push(config) },
      prepare: (ctx) => ctx.provide('homePath', (name) => `${ctx.launcher.name}/${name}`),
    })
    await startOwnBin('acme', app, []).started
    await (await bootForTest(app)).stop()
    expect(seen).toEqual(['acme/data', 'test/data'])
  })

  it.each([[['check']], [['check', '--boot']]])('is known to %j', async (args) => {
    const bin = `import { ownProcess } from 'cordis-boot/process'
      await ownProcess('acme', {
        tools: true,
        defaultConfig: 'acme.yml',
        builtins: { store() {} },
        prepare: (ctx) => ctx.provide('homePath', (name) => ctx.launcher.name + name),
      })`
    const cwd = install(scratch({ ...files, 'bin.mjs': bin }), 'cordis-boot')
    expect(await runNode(['bin.mjs', ...args], { cwd })).toMatchObject({ status: 0, stderr: '' })
  })
})

describe('env in !!js', () => {
  const typed = defineEnv({
    variables: {
      PORT: field.integer({ default: 80 }),
      OFF: field.flag({ default: false }),
      NOTE: field.text({ optional: true }),
      PIN: field.integer({ default: 987654, secret: true }),
      API_KEYS: field.list({ default: ['first-k3y-value', 'second-k3y-value'], secret: true }),
    },
  })
  const start = (config, builtins = {}) => {
    const got = []
    const options = {
      declarations: typed,
      builtins: { take: (_, given) => void got.push(given), ...builtins },
    }
    const file = join(project({ 'cordis.yml': config }), 'cordis.yml')
    return bootForTest(file, options).then((app) => app.stop().then(() => got))
  }

  it('gives the typed value, in a config and in disabled', async () => {
    const got = await start(`
- { name: cordis:take, disabled: !!js env.OFF, config: [!!js env.PORT + 1, !!js env.NOTE, !!js 'env.OFF // no', !!js 1] }
- { name: cordis:take, disabled: !!js env.PORT === 80 }
- { name: cordis:take, config: !!js JSON.parse(JSON.stringify(env)).PORT }`)
    expect(got).toEqual([[81, undefined, false, 1], 80])
  })

  it.each([
    ['config: !!js env.PROT', 'env.PROT is not a declared variable; did you mean "PORT"?'],
    [
      'disabled: !!js env.HOME',
      'env.HOME is not a declared variable; declare it, or write process.env.HOME',
    ],
  ])('refuses %s', async (key, text) => {
    await expect(start(`- { name: cordis:take, ${key} }`)).rejects.toThrow(text)
  })

  it('leaves the name to a service', async () => {
    const service = (ctx) => void ctx.provide('env', { PROT: 'own' })
    const config =
      '- name: cordis:service\n- { name: cordis:take, inject: [env], config: !!js env.PROT }'
    expect(await start(config, { service })).toEqual(['own'])
  })

  it('masks the parts of a typed secret', async () => {
    const fail = (_, key) => Promise.reject(new Error(`bad ${key}`))
    await expect(
      start('- name: cordis:fail\n  config: !!js env.API_KEYS[1]', { fail }),
    ).rejects.toThrow('bad ***')
  })

  it('is evaluated by the tools, which mask a secret', async () => {
    const cwd = install(
      project({
        'cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
          export default defineEnv({ variables: { PORT: field.integer({ default: 80 }), PIN: field.integer({ default: 987654, secret: true }) } })`,
        'a.mjs': 'export function apply() {}',
        'cordis.yml': `- { name: ./a.mjs, config: { next: !!js env.PORT + 1, code: !!js env.PIN + 1 } }
- { name: ./a.mjs, inject: [env], config: !!js env.own }`,
      }),
      'cordis-boot',
    )
    const { stdout, status } = await runCli('config', '--evaluated')
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/next: 81\n +code: "\*\*\*"[^]*!!js env.own/),
    ])
    writeFiles(cwd, { 'cordis.yml': '- { name: ./a.mjs, inject: [db], config: !!js env.PROT }' })
    expect(await runCli('check')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('did you mean "PORT"?'),
    })
  })
})

it('types an app from end to end', () => {
  const flags = '--ignoreConfig --noEmit --strict --target es2023 --module preserve --types node'
  const tsc = [join(projectRoot, 'node_modules/typescript/bin/tsc'), ...flags.split(' ')]
  const file = join(projectRoot, 'fixtures/app-types/types.ts')
  expect(String(execFileSync(process.execPath, [...tsc, file], { cwd: projectRoot }))).toBe('')
})

it("speaks of no project in a product's status, and shows a far plugin by its whole path", async () => {
  const home = scratch({
    'deep/acme/cordis.patch.yml': '- insert: [{ name: ./own.mjs }]',
    'deep/acme/own.mjs': 'export function apply() {}',
  })
  const dir = install(
    scratch({
      'lib/acme/package.json': '{ "name": "acme", "scripts": { "build": "tsc" } }',
      'lib/acme/acme.yml': '[]',
      'lib/acme/bin.mjs': `import { ownProcess } from 'cordis-boot/process'
        await ownProcess('acme', { tools: true, defaultConfig: new URL('acme.yml', import.meta.url) })`,
    }),
    'cordis-boot',
  )
  const env = { XDG_CONFIG_HOME: join(home, 'deep') }
  const { stdout } = await runNode([join(dir, 'lib/acme/bin.mjs'), 'status'], {
    cwd: scratch(),
    env,
  })
  expect(stdout).toContain(`─ ${join(home, 'deep/acme/own.mjs')}`)
  expect(stdout).not.toMatch(/\bgit\b|scripts|cordis:inspect|\.\.\//)
  expect(existsSync(join(dir, 'lib/acme/.cordis'))).toBe(false)
})

it("speaks to a product's users of no project", async () => {
  const dir = project({ 'acme.yml': '[]' })
  vi.stubEnv('XDG_STATE_HOME', dir)
  const app = defineApp({ defaultConfig: join(dir, 'acme.yml'), tools: true })
  const { stdout } = await startOwnBin('acme', app, ['status', '--fast']).exited
  expect(stdout).toMatch(/^config /m)
  expect(stdout).not.toMatch(/git|scripts|cordis:inspect/)
})

it('takes the word after a tool for a config, where the command of that name takes one', async () => {
  project({})
  expect((await runCli('config', 'run')).stderr).toContain('run: the config file does not exist')
})
