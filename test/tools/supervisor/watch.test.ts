// `--watch` restarts for whatever mends the app.
import { rmSync } from 'node:fs'
import { describe, expect, it, vi } from 'vitest'
import { declare, foreign, PLUGIN, superviseHere } from './support.ts'

const WAITING = 'waiting for an edit'
const REFUSED = 'the app keeps running as it was'
const watch = (files, command?) => superviseHere(files, { watch: true, command })

const withPlugin = (code) => ({
  'cordis.yml': '- name: ./app.mjs\n- name: ./more.mjs',
  'more.mjs': code,
})
const importing = (specifier) => withPlugin(`import '${specifier}'\nexport function apply() {}`)
const PACKAGE = {
  'node_modules/@acme/late/package.json': '{}',
  'node_modules/@acme/late/index.js': 'exports.apply = () => {}',
}
const SECRET = {
  '.env': 'TOKEN_FILE=run/token',
  'cordis.env.mjs': declare('{ variables: { TOKEN: field.text({ secret: true }) } }'),
}
const PORT = {
  'cordis.env.mjs': `import port from './port.mjs'
    ${declare('{ variables: { PORT: field.integer({ default: port }) } }')}`,
}

describe('a first start that failed is tried again', () => {
  it.each([
    [
      'a syntax error two imports down',
      { ...importing('./b.mjs'), 'b.mjs': 'import "./c.mjs"', 'c.mjs': 'export {' },
      { 'c.mjs': '' },
    ],
    ['a missing require', { ...importing('./b.cjs'), 'b.cjs': 'require("./c")' }, { 'c.js': '' }],
    [
      'an import that exits',
      { ...importing('./b.mjs'), 'b.mjs': 'process.exit(1)' },
      { 'b.mjs': '' },
    ],
    ["a plugin's package", importing('@acme/late'), PACKAGE],
    [
      'the type of a package',
      { ...importing('./b.js'), 'b.js': 'export {}', 'package.json': '{ "type": "commonjs" }' },
      { 'package.json': '{ "type": "module" }' },
    ],
    [
      'what a plugin imports as it starts',
      {
        ...withPlugin('export const apply = async () => void await import("./b.mjs")'),
        'b.mjs': '{',
      },
      { 'b.mjs': '' },
    ],
    [
      'a file that a plugin reads as it starts',
      withPlugin(
        'import fs from "node:fs"; export const apply = () => void fs.readFileSync("key")',
      ),
      { key: '' },
    ],
    ["a secret's missing file", SECRET, { 'run/token': 'open-sesame' }],
  ])('for %s', async (_, broken, fix) => {
    const app = watch(broken)
    await app.logged(WAITING)
    app.write(fix)
    await app.start(1)
    expect(app.lines.at(-1)).toMatch(/^sup: restarting \(.* changed\)/)
  })

  it('for each of several faults in turn', async () => {
    const app = watch(importing('./b.mjs'))
    await app.logged(WAITING)
    app.write({ 'b.mjs': 'import "./c.mjs"' })
    await app.logged(WAITING, 2)
    app.write({ 'c.mjs': '' })
    await app.start(1)
    app.write({ 'c.mjs': '// edited' })
    await app.start(2)
    expect(app.lines.at(-1)).toContain('(c.mjs changed)')
  })

  it('but not in an earlier environment, if the edit has broken that', async () => {
    const app = watch({ 'app.mjs': '{' })
    await app.logged(WAITING)
    app.write({ 'app.mjs': PLUGIN, '.env': 'A=${B}\nB=${A}' })
    await app.logged(`the app was not started; ${WAITING}`)
    expect(app.starts()).toEqual([])
  })
})

describe('a running app is restarted', () => {
  it("for a module of the declarations, and for a secret's file", async () => {
    const variables = 'PORT: field.integer({ default: port }), TOKEN: field.text({ secret: true })'
    const files = {
      '.env': SECRET['.env'],
      'cordis.env.mjs': `import port from './port.mjs'\n${declare(`{ variables: { ${variables} } }`)}`,
      'port.mjs': 'export default 1',
      'run/token': 'open-sesame',
    }
    const app = watch(files, foreign())
    await app.start(1)
    app.write({ 'port.mjs': 'export default 2', 'run/token': 'rotated' })
    expect((await app.start(2)).env).toMatchObject({ PORT: '2', TOKEN: 'rotated' })
    expect(app.lines[0]).toContain('(port.mjs changed, run/token changed)')
  })

  it.each([
    ['a package', { 'cordis.yml': '- name: "@acme/late"' }, PACKAGE],
    ['a module of the declarations', PORT, { 'port.mjs': 'export default 1' }],
  ])('when %s is there, for whose lack a restart was refused', async (_, edit, fix) => {
    const app = watch({}, foreign())
    await app.start(1)
    app.write(edit)
    await app.logged(REFUSED)
    app.write(fix)
    await app.start(2)
    expect(app.lines.at(-1)).toMatch(/^sup: restarting \(.* changed\)/)
  })
})

it('finds by a check the files that a command has failed on', async () => {
  const command = foreign(`if (!fs.existsSync('b.mjs')) process.exit(1)`)
  const app = watch(importing('./b.mjs'), command)
  await app.logged(WAITING)
  app.write({ 'b.mjs': '' })
  expect(await app.done).toBe(0)
})

it('leaves the plugins of a command to a plugin-hmr that can reload them', async () => {
  vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node: '24.0.0' })
  const files = {
    'cordis.yml': '- name: ./app.mjs\n- name: plugin-hmr',
    'node_modules/plugin-hmr/index.js': 'exports.apply = () => {}',
  }
  const app = watch(files, [...foreign(), '--', '--expose-internals'])
  await app.start(1)
  app.write({ 'app.mjs': `${PLUGIN}\n`, '.env': 'A=1' })
  await app.start(2)
  expect(app.lines).toEqual(['sup: restarting (.env changed); changed variables: A'])
})

it('starts the app once a misnamed file of its mode is removed', async () => {
  const app = superviseHere({ '.env.development': '' }, { watch: true, mode: 'dev' })
  await app.logged('waiting for an edit')
  rmSync(app.path('.env.development'))
  expect((await app.start(1)).env.CORDIS_MODE).toBe('dev')
})
