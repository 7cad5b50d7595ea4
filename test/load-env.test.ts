import { execFileSync } from 'node:child_process'
import { closeSync, constants, mkdirSync, openSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { ownProcess } from '../src/bin/index.ts'
import { defineEnv, field } from '../src/env/index.ts'
import { envState, reporterFor } from '../src/env/state.ts'
import { BootError, loadEnv } from '../src/index.ts'
import { isolateProcessEnv } from './env/support.ts'
import { fakeProcess } from './support/fake-process.ts'
import { projectRoot, scratch, writeFiles } from './support/scratch.ts'

isolateProcessEnv()

const fixture = (name) => readFileSync(join(projectRoot, 'fixtures/dotenv', name))
const expected = JSON.parse(fixture('expected.json').toString())

function warningsOf(dir) {
  const lines = []
  loadEnv('app', dir, (line) => lines.push(line))
  return lines
}

describe('loadEnv with a folder', () => {
  it.each(Object.entries(expected))('reads %s', (name, { why, values, absent, warns }) => {
    const lines = warningsOf(scratch({ '.env': fixture(`${name}.env`) }))
    expect({ ...process.env }, why).toMatchObject(values)
    expect(
      Object.keys(process.env).filter((key) => absent.includes(key) || !/^\w+$/.test(key)),
      why,
    ).toEqual([])
    expect(lines.length > 0, why).toBe(warns)
    for (const line of lines) expect(line).toMatch(/^app: .*\.env:\d+: warning: .*\n$/)
  })

  it('lets an existing variable win, even an empty one', () => {
    Object.assign(process.env, { A: 'shell', B: '' })
    loadEnv('app', pathToFileURL(scratch({ '.env': 'A=file\nB=file\nconstructor=file' })))
    expect({ ...process.env }).toMatchObject({ A: 'shell', B: '', constructor: 'file' })
  })

  it('masks a secret that the shell shadows', () => {
    process.env.API_TOKEN = 'from-the-shell'
    warningsOf(scratch({ '.env': 'API_TOKEN=stale-in-the-file' }))
    expect(reporterFor('app').redactor.mask('stale-in-the-file')).toBe('***')
  })

  it.each([
    ['a value', 'A=caf\xe9', 'A is skipped, because its value is not UTF-8'],
    ['a name', 'A\xe9=1', 'this line is skipped, because it is not UTF-8'],
  ])('skips a line with %s in another encoding, and says so', (_, line, message) => {
    const lines = warningsOf(scratch({ '.env': Buffer.from(`# caf\xe9\n${line}\nB=1`, 'latin1') }))
    expect(lines).toEqual([
      expect.stringContaining(`.env:2: warning: ${message}; save the file as UTF-8`),
    ])
    expect({ A: process.env.A, B: process.env.B }).toEqual({ A: undefined, B: '1' })
  })

  it('stops masking the secrets of a file once its variables are gone', () => {
    warningsOf(scratch({ '.env': 'DB_PASSWORD=production' }))
    delete process.env.DB_PASSWORD
    expect(reporterFor('app').redactor.mask('no production database')).toBe(
      'no production database',
    )
  })

  it('warns when Node fails to load the file', () => {
    vi.spyOn(process, 'loadEnvFile').mockImplementation(() => {
      throw new Error('gone')
    })
    expect(warningsOf(scratch({ '.env': 'A=1\n' }))).toEqual([
      expect.stringContaining('Node failed to load this file: gone'),
    ])
  })

  it('warns of an encrypted value, unless the shell has the plain one', () => {
    process.env.B = 'plain'
    expect(warningsOf(scratch({ '.env': 'A=encrypted:BE\nB=encrypted:BE' }))).toEqual([
      expect.stringContaining('.env:1: warning: A is still encrypted'),
    ])
  })

  it('lists five faults of a kind, and counts the rest', () => {
    const lines = warningsOf(scratch({ '.env': 'prose\n'.repeat(500) }))
    expect(lines.slice(4)).toEqual([expect.stringContaining('(and 495 more of this kind)')])
  })

  it('says nothing when there is no file', () => {
    expect(warningsOf(scratch())).toEqual([])
  })

  it.each([
    ['is a directory', (file) => mkdirSync(file)],
    ['is a link to a file that does not exist', (file) => symlinkSync('nowhere', file)],
    [
      'is larger than the limit of 1 MiB',
      (file) => writeFiles('/', { [file]: `A=${'x'.repeat(1 << 20)}` }),
    ],
  ])('gives one warning if the file %s', (reason, make) => {
    const dir = scratch()
    make(join(dir, '.env'))
    expect(warningsOf(dir)).toEqual([expect.stringContaining(`.env: warning: this file ${reason}`)])
  })

  it('reads a pipe once', () => {
    const dir = scratch()
    execFileSync('mkfifo', [join(dir, '.env')])
    // A pipe keeps what was written for as long as one end is open.
    const held = openSync(join(dir, '.env'), constants.O_RDONLY | constants.O_NONBLOCK)
    onTestFinished(() => closeSync(held))
    writeFiles(dir, { '.env': 'A=piped\n' })
    // A second read would block forever.
    vi.spyOn(process, 'loadEnvFile').mockImplementation(() => expect.unreachable())
    expect(warningsOf(dir)).toEqual([])
    expect(process.env.A).toBe('piped')
  })

  it('uses the working directory and stderr by default', () => {
    vi.spyOn(process, 'cwd').mockReturnValue(scratch({ '.env': 'oops' }))
    const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
    loadEnv('app')
    expect(write.mock.calls).toEqual([
      ['app: .env:1: warning: this line is skipped; write NAME=value, or start a comment with #\n'],
    ])
  })

  it('does not throw when warn does', () => {
    loadEnv('app', scratch({ '.env': 'oops\nA=1' }), () => {
      throw new Error('closed')
    })
    expect(process.env.A).toBe('1')
  })
})

describe('loadEnv with options', () => {
  const declarations = defineEnv({
    variables: {
      PORT: field.integer({ default: 8080 }),
      WORKERS: field.integer({ optional: true }),
      SEED: field.text({ secret: true, optional: true }),
      SALT: field.text({ secret: true, optional: true }),
    },
  })

  it('applies values, defaults and computed values', () => {
    const cwd = scratch({ '.env': 'URL=http://h:${PORT}' })
    const env = loadEnv('app', { cwd, declarations, config: join(cwd, 'cordis.yml') })
    expect({ ...process.env }).toMatchObject({
      URL: 'http://h:8080',
      PORT: '8080',
      CORDIS_APP_NAME: 'app',
      CORDIS_CONFIG_DIR: cwd,
    })
    expect(env.values).toEqual({ ...process.env })
  })

  it('warns of an invalid lenient variable, and replaces or removes it', () => {
    vi.stubEnv('PORT', '12abc')
    vi.stubEnv('WORKERS', 'many')
    const warn = vi.fn()
    const variables = {
      PORT: field.integer({ default: 8080, lenient: true }),
      WORKERS: field.integer({ optional: true, lenient: true }),
    }
    loadEnv('app', { cwd: scratch(), declarations: defineEnv({ variables }), warn })
    expect(process.env.PORT).toBe('8080')
    expect(process.env.WORKERS).toBeUndefined()
    expect(warn.mock.calls.flat()).toEqual([
      'app: warning: PORT in the shell must be a whole number, so its default is used\n',
      'app: warning: WORKERS in the shell must be a whole number, so it is left unset\n',
    ])
    process.env.WORKERS = '4'
    expect(
      loadEnv('app', { cwd: scratch(), declarations: defineEnv({ variables }), warn }).declared
        .values.WORKERS,
    ).toBe(4)
  })

  it('throws all fatal problems at once, and applies nothing', () => {
    const required = defineEnv({ variables: { A: field.integer(), B: field.text() } })
    const load = () =>
      loadEnv('app', { cwd: scratch({ '.env': 'A=x\nC=1' }), declarations: required })
    expect(load).toThrow(BootError)
    expect(load).toThrow(/\.env:1: A must be a whole number\napp: B is not set, but is required/)
    expect(process.env.C).toBeUndefined()
  })

  it('masks declared secrets, and the values that they shadow', () => {
    loadEnv('app', {
      cwd: scratch({ '.env': 'SEED=older-value', '.env.local': 'SEED=newer-value' }),
      declarations,
    })
    expect(reporterFor('app').redactor.mask('older-value newer-value')).toBe('*** ***')
  })

  it('sees edits and removals when called again, with true origins', () => {
    process.env.KEPT = 'shell'
    const cwd = scratch({ '.env': 'A=1\nGONE=1\nOWN=1' })
    loadEnv('app', { cwd, overrides: { KEPT: 'flag' } })
    process.env.OWN = 'set by the program'
    writeFiles(cwd, { '.env': 'A=2' })
    const { variables } = loadEnv('app', { cwd })
    expect(variables.A.origin.layer).toBe('project')
    expect({ ...process.env }).toMatchObject({ A: '2', KEPT: 'shell', OWN: 'set by the program' })
    expect(process.env.GONE).toBeUndefined()
  })

  it("keeps a bin's patches and optional variables when its options are spread", async () => {
    const cwd = scratch({ 'cordis.yml': '[]', '.env': 'A=general', '.env.development': 'A=dev' })
    const app = {
      defaultConfig: join(cwd, 'cordis.yml'),
      declarations: defineEnv({ variables: { NEEDED: field.text() } }),
      patches: [{ insert: [{ name: '@cordisjs/plugin-env' }] }],
      commands: { setup: { summary: 'Set up.', optional: ['NEEDED'] } },
    }
    const launch = await ownProcess('app', app, fakeProcess(['setup'], 'app').proc)
    const options = await launch.envOptions(launch.config)
    expect(loadEnv('app', { ...options, cwd }).values.A).toBe('dev')
  })

  it('keeps what the one-file form loaded, with its true origin', () => {
    const other = scratch({ '.env': 'FAR=1' })
    const cwd = scratch({ '.env': 'NEAR=1', '.env.local': 'NEAR=2' })
    loadEnv('app', other)
    loadEnv('app', cwd)
    const { variables } = loadEnv('app', { cwd })
    expect(variables.FAR.origin).toEqual({ layer: 'project', file: join(other, '.env'), line: 1 })
    expect(process.env.NEAR).toBe('2')
  })
})

describe("Node's own call", () => {
  it('is not given a file that Node misreads', () => {
    loadEnv('app', scratch({ '.env': 'A=1\nB="say \\"hi\\""\n' }))
    expect(process.env).toMatchObject({ A: '1', B: 'say "hi"' })
  })

  it('is not relied on where a test runner has replaced process.env', () => {
    const real = process.env
    const copy = (process.env = { ...real })
    loadEnv('app', scratch({ '.env': 'A=1\n' }))
    process.env = real
    expect(copy.A).toBe('1')
  })
})

it('withdraws only what one file has set, and is still in force', () => {
  process.env.SHELLS = 'shell'
  const dir = scratch({ '.env': 'A=1\nOWN=1\nSHELLS=1' })
  loadEnv('app', dir)
  loadEnv('app', scratch({ '.env': 'B=1' }))
  process.env.OWN = 'set by the program'
  envState.withdraw(join(dir, '.env'))
  expect(process.env.A).toBeUndefined()
  expect(process.env).toMatchObject({ B: '1', OWN: 'set by the program', SHELLS: 'shell' })
})

it.each([
  [{ path: '.env' }, 'loadEnv() has no option "path"; it takes config, mode'],
  [{ layers: {} }, 'has no option "layers"'],
  [{ optional: [] }, 'has no option "optional"'],
  [{ declaration: {} }, 'did you mean "declarations"?'],
  [{ declarations: { PORT: field.integer() } }, 'must be what defineEnv() returns'],
  [{ declarations: { cordisEnv: 1 } }, 'must be what defineEnv() returns'],
  [{ overrides: { PORT: 80 } }, 'must be an object whose values are text'],
  [Promise.resolve({}), 'put await before it'],
  [['.env'], 'takes its options as an object'],
])('refuses the options %j', (options, text) => {
  expect(() => loadEnv('app', options)).toThrow(TypeError)
  expect(() => loadEnv('app', options)).toThrow(text)
})

it('sets no variable that the layers have dropped or replaced', () => {
  const cwd = scratch({
    '.env': 'A=low\nB=low\nURL=${A}\n',
    '.env.local': 'A=high\nWORKERS=many\n',
  })
  const declarations = defineEnv({
    variables: { WORKERS: field.integer({ optional: true, lenient: true }) },
  })
  const { values } = loadEnv('app', { cwd, declarations, warn() {} })
  expect({ ...process.env }).toEqual({ ...values })
  expect(values).toMatchObject({ A: 'high', B: 'low', URL: 'high' })
  expect(values.WORKERS).toBeUndefined()
})
