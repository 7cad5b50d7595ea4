// `--watch` restarts for whatever mends the app.
import { execFileSync } from 'node:child_process'
import { rmSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { Watcher } from '../../../src/tools/supervisor/watcher.ts'
import { binPath } from '../../support/spawn.ts'
import { declare, foreign, PLUGIN, project, superviseHere } from './support.ts'

const WAITING = 'waiting for an edit'
const REFUSED = 'the app keeps running as it was'
/** Our own `run`, with its lines in a file. */
const QUIET_RUN = [
  'sh',
  '-c',
  'exec "$0" "$1" run 2>>stderr',
  process.execPath,
  binPath('cordis-boot'),
]
const watch = (files, command = QUIET_RUN) => superviseHere(files, { watch: true, command })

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
    ['a missing import', importing('./lib/b.mjs'), { 'lib/b.mjs': '' }],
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
    ["an entry's package", { 'cordis.yml': '- name: ./app.mjs\n- name: "@acme/late"' }, PACKAGE],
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
    ['a missing module of the declarations', PORT, { 'port.mjs': 'export default 1' }],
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
  it.each([
    [
      'a module of the declarations',
      { ...PORT, 'port.mjs': 'export default 1' },
      { 'port.mjs': 'export default 2' },
      { PORT: '2' },
    ],
    [
      "a secret's file",
      { ...SECRET, 'run/token': 'open-sesame' },
      { 'run/token': 'rotated' },
      { TOKEN: 'rotated' },
    ],
  ])('for %s', async (_, files, edit, values) => {
    const app = watch(files, foreign())
    await app.start(1)
    app.write(edit)
    expect((await app.start(2)).env).toMatchObject(values)
  })

  it.each([
    ['an import', { ...importing('./b.mjs') }, { 'b.mjs': '' }],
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

it("does not read a secret's named pipe", () => {
  const pipe = project().path('pipe')
  execFileSync('mkfifo', [pipe])
  const watcher = new Watcher(
    () => [],
    () => {},
  )
  watcher.close()
  watcher.addInputs([pipe])
  expect(watcher.changed()).toEqual([])
})

it('starts the app once a misnamed file of its mode is removed', async () => {
  const app = superviseHere({ '.env.development': '' }, { watch: true, mode: 'dev' })
  await app.logged('waiting for an edit')
  rmSync(app.path('.env.development'))
  expect((await app.start(1)).env.CORDIS_MODE).toBe('dev')
})
