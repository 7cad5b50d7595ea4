import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { ownProcess } from '../../src/bin/index.ts'
import { defineEnv, field } from '../../src/env/index.ts'
import { formatJson } from '../../src/report/line.ts'
import { never, project } from '../support/app.ts'
import { startOwnBin } from '../support/cli.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { install, scratch } from '../support/scratch.ts'

const ACME = {
  version: '2.3.4',
  defaultConfig: 'acme.yml',
  declarations: defineEnv({ variables: { ACME_PORT: field.integer({ default: 80 }) } }),
  builtins: { api: (ctx, config) => void ctx.provide('api', { ...config }) },
  flags: {
    port: { type: 'string', short: 'p', env: 'ACME_PORT', description: 'port to listen on' },
    verbose: { type: 'boolean', short: 'v', default: false },
    tag: { type: 'string', multiple: true },
  },
  patches: ['bin.patch.yml'],
  commands: {
    serve: { summary: 'Serve the API.' },
    import: {
      args: '<file> [more...]',
      flags: { dry: { type: 'boolean', env: 'ACME_DRY' } },
      patches: [{ id: 'api', merge: { by: 'import' } }],
    },
  },
  tools: true,
}
const CONFIG = '- { id: api, name: cordis:api, config: { port: !!js process.env.ACME_PORT } }'

function acme(line, options = {}, files = {}) {
  const dir = project({
    'acme.yml': CONFIG,
    'other.yml': CONFIG,
    'bin.patch.yml': '- { id: api, merge: { by: bin } }',
    ...files,
  })
  install(dir, 'cordis-boot')
  vi.stubEnv('XDG_CONFIG_HOME', join(dir, 'home'))
  vi.stubEnv('CORDIS_STATE_DIR', scratch())
  const app = startOwnBin('acme', { ...ACME, ...options }, line.split(' ').filter(Boolean))
  onTestFinished(() => void app.proc.emit('SIGTERM'))
  return { ...app, dir }
}

describe('a mistake in the bin', () => {
  it.each([
    [{ declaration: {} }, 'ownProcess() has no option "declaration"; did you mean "declarations"?'],
    [{ flags: { a: { type: 'string', alias: 'b' } } }, 'the flag --a has no option "alias"'],
    [{ commands: { serve: { patch: [] } } }, 'the command "serve" has no option "patch"'],
    [{ flags: { a: { type: 'string', defualt: '' } } }, 'the flag --a has no option "defualt"'],
    [
      { flags: { a: { type: 'number' } } },
      'the type of the flag --a must be "string" or "boolean"',
    ],
    [{ flags: { a: null } }, 'the type of the flag --a must be'],
    [{ flags: { a: { type: 'string', short: '-a' } } }, '"short" of the flag --a must be one char'],
    [{ flags: { a: { type: 'string', default: 80 } } }, 'the flag --a must be a string'],
    [{ flags: { a: { type: 'string', multiple: true, default: 'x' } } }, 'a list of strings'],
    [{ flags: { a: { type: 'string', multiple: true, default: [1] } } }, 'a list of strings'],
    [{ flags: { a: { type: 'string', env: '$A' } } }, "must be a variable's name"],
    [{ commands: { serve: () => {} } }, 'the command "serve" takes its options as an object'],
    [{ commands: { serve: { args: ['<a>'] } } }, '"args" of the command "serve" must be text'],
    [{ tools: ['chek'] }, 'a list of some of init, supervise, check'],
    [{ declarations: { PORT: field.integer() } }, 'must be what defineEnv() returns'],
    [{ version: 2 }, '"version" of ownProcess() must be text'],
  ])('%j stops it', async (options, text) => {
    expect(await acme('--version', options).exited).toEqual({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining(text),
    })
  })

  it('is not a flag whose variable is near a declared one', async () => {
    const host = { type: 'string', env: 'ACME_HOST' }
    const ctx = await acme('serve --host h', { flags: { ...ACME.flags, host } }).started
    expect(ctx.launcher.env.ACME_HOST).toBe('h')
  })

  it('is named when the boot was not awaited', async () => {
    const { proc } = fakeProcess([])
    const launch = await ownProcess('acme', {}, proc)
    expect(() => launch.ready(Promise.resolve())).toThrow('needs the result of await boot()')
  })
})

describe('its command line', () => {
  it('reaches plugins through the launcher, and a flag sets its variable', async () => {
    const ctx = await acme('-v import a.csv -p 81 --tag x --tag= --dry -- -b.csv').started
    expect(ctx.launcher).toMatchObject({
      command: 'import',
      args: ['a.csv', '-b.csv'],
      flags: { port: '81', verbose: true, tag: ['x', ''], dry: true },
      env: { ACME_DRY: 'true' },
    })
    expect(ctx.api).toEqual({ port: '81', by: 'import' })
  })

  it.each(['serve', 'serve -v --no-verbose'])('gives defaults for "%s"', async (line) => {
    const ctx = await acme(line).started
    expect(ctx.launcher.flags).toEqual({ verbose: false })
    expect(ctx.api).toEqual({ port: '80', by: 'bin' })
  })

  it('may come from the bin, which has parsed the rest', async () => {
    expect((await acme('--theirs', { argv: ['serve'] }).started).launcher.command).toBe('serve')
  })

  it.each([
    ['', 'no command was given; see acme --help'],
    ['sevre', 'unknown command "sevre"; did you mean "serve"?'],
    ['--pasword hunter2 serve', 'unknown flag --pasword; see acme --help'],
    ['other.yml', 'unknown command "other.yml"; name a config with --config'],
    ['serve --prot 1', 'unknown flag --prot; did you mean "--port"?'],
    ['serve --dry', 'unknown flag --dry; it belongs to "import"'],
    ['serve --watch', 'unknown flag --watch; it belongs to "supervise"'],
    ['serve --port', '--port needs a value: PORT; see acme --help'],
    ['serve --port x', '--port must be a whole number; see acme --help'],
    ['check --port x', '--port must be a whole number; see acme --help'],
    ['check serv', 'unknown command "serv"; did you mean "serve"?'],
    ['check --boot import', '<file> is missing after "import"; usage: acme check [command]'],
    ['explain PORT a.yml', 'name the config with --config; usage: acme explain [NAME-or-prefix]'],
    ['explain PORT HOST', 'too many arguments; usage: acme explain [NAME-or-prefix]'],
    ['serve extra', 'too many arguments; usage: acme serve'],
    ['import', '<file> is missing; usage: acme import <file> [more...]'],
    [
      'supervise import',
      '<file> is missing after "import"; usage: acme supervise [command] [-- PROGRAM…]',
    ],
    ['check a.yml --config b.yml', 'too many arguments; usage: acme check [command]'],
  ])('refuses "%s" with status 2', async (line, text) => {
    expect(await acme(line).exited).toEqual({ status: 2, stdout: '', stderr: `acme: ${text}\n` })
  })

  it.each([
    ['--version', /^2.3.4\n$/],
    ['--help', /serve +Serve the API.\n {2}import <file> \[more...\]\n {2}supervise/],
    ['--help', /-p, --port PORT +port to listen on \(sets ACME_PORT\)\n.*\(default false\)/],
    ['help import', /^Usage: acme import <file> \[more...\]\n\nFlags:.*--dry/s],
  ])('answers %s', async (line, text) => {
    expect(await acme(line).exited).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(text),
    })
  })
})

describe('its environment', () => {
  const own = `import { defineEnv, field } from 'cordis-boot/env'
    export default defineEnv({ variables: { MINE: field.text({ default: 'too' }) } })`

  it("keeps its declarations under another config, beside that config's", async () => {
    const ctx = await acme('serve --config other.yml', {}, { 'cordis.env.mjs': own }).started
    expect(ctx.launcher.env).toMatchObject({ ACME_PORT: '80', MINE: 'too' })
  })

  it("can leave the working directory's files alone", async () => {
    const files = { '.env': 'ACME_PORT=1', 'home/acme/.env': 'ACME_PORT=2' }
    expect((await acme('serve', { projectEnv: false }, files).started).api.port).toBe('2')
  })
})

describe('its secret flags', () => {
  const text = { type: 'string' }
  const options = {
    declarations: defineEnv({
      variables: {
        ACME_SEED: field.text({ secret: true, optional: true }),
        ACME_PAGE: field.text({ secret: false, optional: true }),
      },
    }),
    flags: {
      password: text,
      'api-key': { ...text, multiple: true },
      seed: { ...text, env: 'ACME_SEED' },
      login: { ...text, env: 'ACME_TOKEN' },
      token: { ...text, env: 'ACME_PAGE' },
      db: text,
      user: text,
    },
    builtins: {
      api() {
        throw new Error('refused Zx81-word')
      },
    },
  }

  it.each([
    ['--password Zx81-word', '***'],
    ['--api-key other --api-key Zx81-word', '***'],
    ['--seed Zx81-word', '***'],
    ['--login Zx81-word', '***'],
    ['--db pg://me:Zx81-word@db', '***'],
    ['--user Zx81-word', 'Zx81-word'],
  ])('given %s, a line shows %s', async (flag, shown) => {
    expect((await acme(`serve ${flag}`, options).exited).stderr).toContain(`refused ${shown} `)
  })

  it.each(['--password ', '--env ACME_SEED='])(
    '%s is masked before any file is read',
    async (flag) => {
      const files = { 'cordis.env.mjs': "throw new Error('refused Zx81-word')" }
      const { stderr } = await acme(`serve --config other.yml ${flag}Zx81-word`, options, files)
        .exited
      expect(stderr).toContain('refused ***')
    },
  )
})

describe('its tools', () => {
  it("know its declarations, its layers and its user's files", async () => {
    const files = { 'home/acme/cordis.patch.yml': '- { id: api, merge: { mine: 1 } }' }
    const { stdout } = await acme('config import', {}, files).exited
    expect(stdout).toMatch(/by: import # .*acme.js\n +mine: 1 # home\/acme\/cordis.patch.yml:1/)
    expect((await acme('schema').exited).stdout).toContain('"ACME_PORT"')
    const snapshot = JSON.parse((await acme('status --fast --json').exited).stdout)
    expect(snapshot.environment.value.variables).toContainEqual(
      expect.objectContaining({ name: 'ACME_PORT', value: '80' }),
    )
    expect(snapshot.plugins.reason).toContain('run "acme check"')
  })

  it('show a value from code by its kind', async () => {
    const patches = [{ id: 'api', merge: { since: new Date(0) } }]
    expect((await acme('config', { patches }).exited).stdout).toContain(
      'since: "(a value from code)"',
    )
  })
})

describe('stopping', () => {
  const builtins = { api: (ctx) => void ctx.effect(() => never) }

  it('takes as long as --stop-timeout allows', async () => {
    const { started, proc, exited } = acme('serve --stop-timeout 50', { builtins })
    await started
    proc.emit('SIGTERM')
    expect((await exited).stderr).toContain('would not stop')
  })
})

describe('CORDIS_LOG_FORMAT=json', () => {
  const linesOf = ({ stderr }) =>
    stderr
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line))

  it("gives a problem's fields, masked, and a plugin's log", async () => {
    vi.stubEnv('CORDIS_DEBUG', '1')
    const api = (ctx) => {
      ctx.logger.warn('slow\u009b')
      throw new Error('no pg://me:hunter2-x@db')
    }
    const app = acme('serve --env CORDIS_LOG_FORMAT=json', { builtins: { api } })
    const head = { time: expect.stringMatching(/^\d{4}-.*Z$/), label: 'acme' }
    await app.exited
    await nextTurn()
    expect(linesOf(app.output)).toEqual([
      {
        ...head,
        code: 'start-failed',
        severity: 'error',
        message: expect.stringContaining('no pg://me:***@db'),
        position: { file: join(app.dir, 'acme.yml'), line: 1, column: 3 },
        entry: 'cordis:api',
        stack: expect.any(Array),
      },
      { ...head, severity: 'warning', message: 'cordis:api logged a warning: slow\\u009b' },
    ])
  })

  it('gives a line that tells of no problem the severity info', () => {
    expect(JSON.parse(formatJson('acme', { message: 'restarting' })).severity).toBe('info')
  })

  it('counts from a file, even when that environment is refused', async () => {
    const files = { '.env': 'CORDIS_LOG_FORMAT=json\nURL=${HOST:?}' }
    expect(linesOf(await acme('serve', {}, files).exited)).toMatchObject([
      { code: 'env-reference-required' },
    ])
  })
})

it('lists the actions of plugin in its help', async () => {
  const { stdout } = await startOwnBin('acme', { tools: true }, ['plugin', '--help']).exited
  expect(stdout).toMatch(/^Actions:\n {2}add +SPEC/m)
})

it.each([
  ['BRAND', 'error'],
  ['OTHER', 'warning'],
])('counts a doubtful line for %s as a start would', async (name, severity) => {
  project({
    'cordis.yml': '- { name: a, config: !!js process.env.BRAND }',
    '.env': `${name}= #fff`,
  })
  const options = { tools: true, usedVariables: [] }
  const { stdout } = await startOwnBin('acme', options, ['status', '--fast', '--json']).exited
  expect(JSON.parse(stdout).problems).toMatchObject([{ severity }])
})

it('takes the declarations beside the config that the bin really starts', async () => {
  const dir = install(
    project({
      'other/cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
        export default defineEnv({ variables: { OTHER: field.text() } })`,
    }),
    'cordis-boot',
  )
  const launch = await ownProcess('acme', {}, fakeProcess([], 'acme').proc)
  const { declarations } = await launch.envOptions(join(dir, 'other/app.yml'))
  expect(Object.keys(declarations.variables)).toEqual(['OTHER'])
})
