import { mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import manifest from '../../package.json'
import template from '../../template/manifest.json'
import { listing } from '../support/cases.ts'
import { runCli } from '../support/cli.ts'
import { scratch, writeFiles } from '../support/scratch.ts'

async function init(files = {}, folder = 'My Shop') {
  const dir = join(scratch(), folder)
  mkdirSync(dir)
  writeFiles(dir, files)
  vi.spyOn(process, 'cwd').mockReturnValue(dir)
  const read = (file) => readFileSync(join(dir, file), 'utf8')
  return { ...(await runCli('init')), dir, read }
}

it('makes an app that is named after its folder, and says what to type', async () => {
  const { status, stdout, dir, read } = await init()
  expect([status, stdout]).toEqual([0, expect.stringContaining('  npm install\n  npm test\n')])
  expect(JSON.parse(read('package.json'))).toMatchObject({
    name: 'my-shop',
    type: 'module',
    bin: { 'my-shop': 'dist/bin.js' },
  })
  expect(read('app.yml')).toContain('env.MY_SHOP_PORT')
  expect(readdirSync(dir)).toContain('.gitignore')
})

it('changes nothing the second time', async () => {
  const { dir } = await init()
  const before = listing(dir)
  expect((await runCli('init')).stdout).toMatch(/^Kept your /)
  expect(listing(dir)).toEqual(before)
})

it('keeps every file, and all that package.json says, in its style', async () => {
  const own = {
    name: '@me/relay',
    type: 'commonjs',
    bin: 'cli.cjs',
    exports: { import: './lib.mjs' },
    scripts: { test: 'echo "Error: no test specified" && exit 1', build: 'make' },
    devDependencies: { 'cordis-boot': 'file:a.tgz' },
  }
  const { read, stdout } = await init({
    'package.json': `\ufeff${JSON.stringify(own, undefined, '\t').replaceAll('\n', '\r\n')}`,
    'tsconfig.json': 'mine',
    'pnpm-lock.yaml': '',
    'node_modules/a/index.js': '',
    'docs/a.md': '',
  })
  const after = JSON.parse(read('package.json'))
  expect(after).toMatchObject({
    ...own,
    type: 'module',
    scripts: { test: 'vitest run', build: 'make' },
  })
  expect(after.exports).toEqual(own.exports)
  expect(after.dependencies).not.toHaveProperty('cordis-boot')
  expect(read('package.json')).toMatch(/^\{\r\n\t"name"/)
  expect([read('tsconfig.json'), read('src/bin.ts')]).toEqual([
    'mine',
    expect.stringContaining("'relay'"),
  ])
  expect(stdout).toMatch(/Kept your tsconfig.json[^]*pnpm install/)
})

it.each(['cordis', '42'])('does not name an app after the folder %s', async (folder) => {
  expect((await init({}, folder)).read('src/bin.ts')).toContain("'my-app'")
})

it.each([
  [{ 'package.json': '{' }, 'package.json: this file is not valid JSON'],
  [{ 'package.json': '[]' }, 'package.json: this file holds no object'],
  [{ 'lib/old.js': '' }, 'would change how the .js files here load'],
  [{ src: 'a file' }, 'the app was not written in full'],
])('refuses %j', async (files, text) => {
  expect(await init(files)).toMatchObject({ status: 1, stderr: expect.stringContaining(text) })
})

it('takes no arguments', async () => {
  expect((await runCli('init', 'shop')).status).toBe(2)
})

it('asks for the versions that this package is tested with', () => {
  const ours = { ...manifest.devDependencies, [manifest.name]: `^${manifest.version}` }
  expect(ours).toMatchObject({ ...template.dependencies, ...template.devDependencies })
})
