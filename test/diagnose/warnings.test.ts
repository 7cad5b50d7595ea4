import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { handleOf } from '../../src/boot/handle.ts'
import { readOutline } from '../../src/config/outline.ts'
import { formatProblem } from '../../src/report/line.ts'
import { bootApp, never, project } from '../support/app.ts'
import { checkProject } from '../tools/check/support.ts'

const FILES = {
  'a.mjs': 'export function apply() {}',
  'strict.mjs': `
    const validate = (value) =>
      value.port > 0 ? { value } : { issues: [{ message: 'needs a port' }] }
    export const Config = { '~standard': { validate } }
    export function apply() {}`,
  'base.yml':
    '- { id: a, name: ./a.mjs }\n- { id: strict, name: ./strict.mjs, config: { port: 80 } }',
}
const patched = (...patches) => `- name: cordis:include
  config:
    path: base.yml
    patches:
${patches.map((patch) => `      - ${patch}\n`).join('')}`

/** Returns the errors and warnings of a boot, and checks that a preview reports the same. */
async function linesOf(config, files = {}) {
  const { dir, lines, warnings } = await bootApp({ ...FILES, ...files, 'cordis.yml': config })
  const { problems } = await checkProject(dir)
  expect(problems.map((problem) => formatProblem('shop', problem))).toEqual([...lines, ...warnings])
  return [...lines, ...warnings]
}

describe('an expression for "disabled"', () => {
  const OFF = 'disabled: !!js process.env.SHOP_OFF'

  it.each(['false', '0', 'No', 'OFF'])(
    'stops the start when it gives the text %s',
    async (text) => {
      vi.stubEnv('SHOP_OFF', text)
      expect(await linesOf(`- { name: ./a.mjs, ${OFF} }`)).toEqual([
        `shop: cordis.yml:1:3: ./a.mjs would be disabled, because its expression gives the text "${text}", and any text counts as true; compare it, as in === 'true'`,
      ])
    },
  )

  it.each(['true', '1', 'offline', '', undefined])(
    'is taken as it is when it gives %j',
    async (text) => {
      vi.stubEnv('SHOP_OFF', text)
      expect(await linesOf(`- { name: ./a.mjs, ${OFF} }`)).toEqual([])
    },
  )

  it.each([
    [
      'a group',
      `- { name: cordis:group, group: true, ${OFF}, config: [{ name: ./a.mjs }] }`,
      'cordis.yml:1:3: cordis:group would be disabled',
    ],
    ['a patch', patched(`{ id: a, ${OFF} }`), 'cordis.yml:5:9: ./a.mjs would be disabled'],
  ])('stops the start on %s too', async (_, config, line) => {
    vi.stubEnv('SHOP_OFF', 'false')
    expect(await linesOf(config)).toEqual([expect.stringContaining(line)])
  })

  it('is not evaluated again when the records are read later', async () => {
    vi.stubEnv('SHOP_RUNS', '')
    const { ctx } = await bootApp({
      'cordis.yml': `
        - name: ./a.mjs
          optional: true
          disabled: !!js "(process.env.SHOP_RUNS += 'x') && 'false'"`,
    })
    const runs = process.env.SHOP_RUNS
    expect(handleOf(ctx).problems()).toMatchObject([{ code: 'disabled-by-text' }])
    expect(process.env.SHOP_RUNS).toBe(runs)
  })

  it('leaves a patched entry undecided in the outline, which runs no code', () => {
    const { entries } = readOutline({
      config: join(project({ ...FILES, 'cordis.yml': patched(`{ id: a, ${OFF} }`) }), 'cordis.yml'),
    })
    expect(entries.map(({ enabled }) => enabled)).toEqual([true, undefined, true])
  })
})

describe('an empty "config"', () => {
  const MISINDENTED = '  config:\n  url: postgres://db'

  it('gets a warning when a setting is indented as its sibling', async () => {
    expect(await linesOf(`- name: ./a.mjs\n${MISINDENTED}`)).toEqual([
      'shop: cordis.yml:1:3: warning: ./a.mjs has an empty "config", with "url" beside it; indent what belongs under "config:"',
    ])
  })

  it.each([
    'config: null, id: a',
    'config: null, $label: x',
    'label: x',
    'config: null, url: x, disabled: true',
  ])('is no fault in { %s }', async (keys) => {
    expect(await linesOf(`- { name: ./a.mjs, ${keys} }`)).toEqual([])
  })
})

describe('a patched entry', () => {
  it('is reported at the last patch that set its invalid config', async () => {
    const config = patched(
      '{ id: strict, config: { port: 1 } }',
      '{ id: strict, config: { port: -1 } }',
      '{ id: strict, optional: false }',
    )
    expect(await linesOf(config)).toEqual([
      'shop: cordis.yml:6:9: ./strict.mjs has an invalid config: needs a port',
    ])
  })

  it('is reported at its own position for a problem that no patch caused', async () => {
    expect(await linesOf(patched('{ id: a, config: {} }'), { 'a.mjs': '' })).toEqual([
      expect.stringContaining('base.yml:1:3: ./a.mjs exports no plugin'),
    ])
  })
})

it.each([
  ['Promise.resolve(false)', 'promise'],
  ['"() => false"', 'function'],
])('stops the start when "disabled" gives %s', async (expression, kind) => {
  expect(await linesOf(`- name: ./a.mjs\n  disabled: !!js ${expression}`)).toEqual([
    expect.stringContaining(`./a.mjs would be disabled, because its expression gives a ${kind}`),
  ])
})

describe('a value that does not arrive as written', () => {
  const withValue = (value) => linesOf(`- name: ./a.mjs\n  config:\n    ids: [${value}]`)

  it.each(['1234567890123456789', '-1000000000000000001'])('refuses to round %s', async (id) => {
    expect(await withValue(id)).toEqual([
      expect.stringMatching(
        /^shop: cordis.yml:3:11: .* would be rounded \(at config.ids.0\); put quotes/,
      ),
    ])
  })

  it.each(['${SHOP_URL}/api', '${SHOP_URL:-none}'])(
    'warns of the reference in %s',
    async (text) => {
      vi.stubEnv('SHOP_URL', 'x')
      expect(await withValue(`"${text}"`)).toEqual([
        expect.stringContaining('write !!js process.env.SHOP_URL'),
      ])
    },
  )

  it.each(['1e18', '9007199254740992', '"1234567890123456789"', '"${user}"', '!!js "`${1}`"'])(
    'has nothing to say of %s',
    async (value) => expect(await withValue(value)).toEqual([]),
  )

  it('is placed in the patch that gave it', async () => {
    expect(await linesOf(patched('{ id: a, config: { id: 1234567890123456789 } }'))).toEqual([
      expect.stringMatching(/^shop: cordis.yml:5:32: .* would be rounded/),
    ])
  })
})

it('gives a plugin that has a warning a second line if it would not stop', async () => {
  const clingy = (ctx) => (ctx.on('ready', () => {}), never)
  const { codes } = await bootApp(
    { 'cordis.yml': '- name: cordis:clingy\n- name: ./gone.mjs' },
    { builtins: { clingy }, timeout: 1000 },
  )
  expect(codes).toEqual(['module-missing', 'cordis-3-form', 'stop-unfinished'])
})
