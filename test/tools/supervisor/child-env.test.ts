import { writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { EXTRAS } from '../../../src/boot/options.ts'
import { defineEnv, field } from '../../../src/env/index.ts'
import { projectOrigin } from '../../../src/env/layers/project-origin.ts'
import { DEADLINES } from '../../../src/system/wait.ts'
import { resolveChildEnv } from '../../../src/tools/supervisor/child-env.ts'
import { gatherIn } from '../../env/support.ts'
import { declare, enter, project } from './support.ts'

function injected(files = {}, more = {}) {
  const warn = vi.fn()
  const state = { files, declarations: undefined }
  const readers = {
    file: (path) => (path.includes('.config') ? undefined : state.files[basename(path)]),
    declarations: () => state.declarations,
  }
  const next = (previous?) =>
    resolveChildEnv('shop', { launch: { SHELL_ONE: 'shell' }, readers, warn, previous, ...more })
  return { state, warn, next }
}

describe('with injected readers', () => {
  it('gives added, changed and removed variables at each call', async () => {
    const { state, next } = injected({ '.env': 'A=1\nB=1\nSHELL_ONE=file' })
    const first = await next()
    state.files = { '.env': 'A=2\nC=${A}x' }
    const { values, source } = await next(first)
    expect(first.values).toMatchObject({
      A: '1',
      B: '1',
      SHELL_ONE: 'shell',
      CORDIS_APP_NAME: 'shop',
    })
    expect(source).toBe('fresh')
    expect(values).toMatchObject({ A: '2', C: '2x' })
    expect(values.B).toBeUndefined()
    expect(Object.isFrozen(values)).toBe(true)
  })

  it('follows the declared defaults, derived ones too', async () => {
    const { state, next } = injected({ '.env': 'ROOT=/srv' })
    state.declarations = defineEnv({
      variables: {
        PORT: field.integer({ default: 80 }),
        DATA: field.text({ default: (env) => `${env.ROOT}/data` }),
      },
    })
    expect((await next()).values).toMatchObject({ PORT: '80', DATA: '/srv/data' })
  })

  it('does not warn when there are no files and no declarations', async () => {
    const { next, warn } = injected({}, { readers: {} })
    expect(await next()).toMatchObject({
      source: 'fresh',
      problems: [],
      values: { SHELL_ONE: 'shell', CORDIS_APP_NAME: 'shop' },
    })
    expect(warn).not.toHaveBeenCalled()
  })

  it('warns once for several errors, and keeps the last good values across calls', async () => {
    const { state, next, warn } = injected({ '.env': 'A=1' })
    const good = await next()
    state.declarations = defineEnv({ variables: { ONE: field.text(), TWO: field.text() } })
    const stale = await next(good)
    expect(warn.mock.calls).toEqual([
      [
        'shop: warning: ONE is not set, but is required (and 1 more); the last good environment is used\n',
      ],
    ])
    expect(await next(stale)).toMatchObject({
      source: 'last-good',
      values: good.values,
      problems: [{ code: 'env-missing' }, { code: 'env-missing' }],
    })
  })

  it.each([
    [{ confg: 'app.yml' }, 'has no option "confg"; did you mean "config"?'],
    [{ timeout: '5s' }, 'must be a number of milliseconds'],
  ])('gives a problem, and does not reject, for the options %j', async (options, text) => {
    expect(await injected({}, options).next()).toMatchObject({
      source: 'launch',
      problems: [{ code: 'child-env-failed', message: expect.stringContaining(text) }],
    })
  })

  it('falls back to the launch environment when a reader and warn both throw', async () => {
    const fail = () => {
      throw new Error('no disk')
    }
    const { next } = injected({}, { readers: { file: fail }, warn: fail, overrides: { O: '1' } })
    const result = await next(await next())
    expect(result).toMatchObject({ source: 'launch', problems: [{ code: 'child-env-failed' }] })
    expect(result.values).toEqual({ SHELL_ONE: 'shell', O: '1', CORDIS_APP_NAME: 'shop' })
  })
})

describe('with real files', () => {
  it('reloads modules that the declarations import, and leaves process.env alone', async () => {
    const app = project({
      '.env': 'A=1',
      'port.mjs': 'export default 1',
      'cordis.env.mjs': `import port from './port.mjs'
        ${declare('{ variables: { PORT: field.integer({ default: port }) } }')}`,
    })
    enter(app.dir)
    expect((await resolveChildEnv('shop')).values).toMatchObject({ A: '1', PORT: '1' })
    app.write({ 'port.mjs': 'export default 2' })
    expect((await resolveChildEnv('shop')).values.PORT).toBe('2')
    expect(process.env.A).toBeUndefined()
  })

  it.each([
    ['exit', 'process.exit(0)', 'the process ended with status 0'],
    ['are killed', 'process.kill(process.pid, "SIGKILL")', 'the process ended with SIGKILL'],
    ['never finish', 'await new Promise(() => {})', 'did not finish importing'],
    ['spin', 'for (;;);', 'blocked the process for over 300 ms'],
    ['export nothing', '', 'exports no declarations'],
  ])('survives declarations that %s', async (behaviour, code, text) => {
    const { dir, path } = project({ '.env': 'A=1' })
    const options = {
      cwd: dir,
      [EXTRAS]: { deadlines: { ...DEADLINES, worker: 500 } },
      warn: vi.fn(),
      timeout: behaviour === 'spin' ? 300 : undefined,
    }
    const previous = await resolveChildEnv('shop', options)
    writeFileSync(path('cordis.env.mjs'), code)
    expect(await resolveChildEnv('shop', { ...options, previous })).toMatchObject({
      source: 'last-good',
      values: { A: '1' },
    })
    expect(options.warn.mock.calls).toEqual([[expect.stringContaining(text)]])
  })
})

it('is there in cordis-boot/process', async () => {
  const entry = await import('../../../src/bin/index.ts')
  const { values } = await entry.resolveChildEnv('shop', { launch: { A: '1' }, readers: {} })
  expect(values.A).toBe('1')
})

it("lets a child attribute a value to the project if the project's .env could have set it", async () => {
  const { dir } = project({ '.env': 'A=1\nB=${SHELL_KEY}\nC=file' })
  enter(dir)
  const { values } = await resolveChildEnv('shop', { launch: { SHELL_KEY: 'k', C: 'shell' } })
  const borrows = (launch, name) =>
    projectOrigin(gatherIn({ '.env': 'A=1\nB=${SHELL_KEY}\nC=file' }, { launch }).env, name)
      ?.borrows
  const names = ['A', 'B', 'C', 'SHELL_KEY']
  expect(names.map((name) => borrows(values, name))).toEqual([[], ['B'], undefined, undefined])
  expect(borrows({ A: '1' }, 'A')).toBeUndefined()
})
