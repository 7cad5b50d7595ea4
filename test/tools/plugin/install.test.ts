// A user's packages, with the real npm on local folders and tarballs.
import {
  chmodSync,
  existsSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import * as links from '../../../src/tools/plugin/links.ts'
import { runCli, startOwnBin } from '../../support/cli.ts'
import { install, scratch, writeFiles } from '../../support/scratch.ts'
import { runNode } from '../../support/spawn.ts'
import { OK, packageOf, product, refused, says, slack, tarballOf } from './support.ts'

/** Puts a shell script on the PATH, for what the real program cannot be made to do here. */
function fakeProgram(name, script) {
  const bin = scratch({ [name]: `#!/bin/sh\n${script}` })
  chmodSync(join(bin, name), 0o755)
  vi.stubEnv('PATH', `${bin}:${process.env.PATH}`)
}

/** An npm that lays out the package `x` at once. */
function fakeNpm(files, more = '') {
  const manifest = '{ "cordisBoot": { "version": 2 }, "dependencies": { "x": "^1.0.0" } }'
  const inModules = Object.entries(files).map(([name, text]) => [`node_modules/${name}`, text])
  const layout = scratch({ 'package.json': manifest, ...Object.fromEntries(inModules) })
  fakeProgram('npm', `${more}\ncp -R ${layout}/. .`)
}

it('upgrades only to a version that passes, and repairs an install that has lost its link', async () => {
  const { plugin, run, folder, installed, has } = product({
    'node_modules/mine/package.json': '{}',
  })
  const source = slack()
  await plugin('add', source)
  writeFiles(source, { 'index.js': 'throw new Error("v2 is broken")' })
  const result = await plugin('add', source)
  expect(result).toMatchObject(refused('v2 is broken', 'nothing was changed'))
  expect(result.stderr).not.toContain('--safe')
  expect(await run()).toMatchObject({ ...OK, stdout: expect.stringContaining('slack') })

  writeFiles(source, { 'index.js': says('again') })
  rmSync(join(folder, 'node_modules/acme-plugin-slack'))
  expect(await run()).toMatchObject(
    refused('is not installed; run "acme plugin add acme-plugin-slack"'),
  )
  expect((await plugin('list')).stdout).toContain('missing')
  expect(await plugin('add', 'acme-plugin-slack')).toMatchObject(OK)
  expect((await run()).stdout.match(/again/g)).toHaveLength(1)
  expect([installed().length, has('mine')]).toEqual([1, true])
})

it("shares cordis and the peers that are in range, also after the host's move", async () => {
  const version = (name, number) => ({
    [`node_modules/${name}/package.json`]: `{ "version": "${number}" }`,
    [`node_modules/${name}/index.js`]: 'module.exports = __dirname',
  })
  const { plugin, dir, env, patch } = product(version('cordis', '3.0.0'), {
    ...version('kit', '4.0.0'),
  })
  const source = packageOf(
    '@me/plugin-api',
    {
      'index.js': says(
        'x',
        "import { Context } from 'cordis'\nimport kit from 'kit'\nimport own from 'own'\nconsole.log(kit, own)",
      ),
    },
    {
      dependencies: { cordis: tarballOf(packageOf('cordis', { 'index.js': '' })) },
      peerDependencies: {
        kit: '^4',
        own: packageOf('own', { 'index.js': 'export default "own"' }),
        maybe: '*',
      },
      peerDependenciesMeta: { maybe: { optional: true } },
    },
  )
  tarballOf(source, join(dir, 'api.tgz'))
  vi.spyOn(process, 'cwd').mockReturnValue(dir)
  expect(await plugin('add', 'api.tgz')).toMatchObject(OK)
  expect(patch()).toBe('- insert:\n    - id: api-2\n      name: "@me/plugin-api"\n')

  const moved = join(scratch(), 'acme')
  renameSync(dir, moved)
  const starts = [1, 2].map(() => runNode([join(moved, 'bin.mjs')], { cwd: moved, env }))
  for (const result of await Promise.all(starts))
    expect(result).toMatchObject({
      ...OK,
      stdout: expect.stringContaining(`${moved}/node_modules/kit own`),
    })
})

it("installs a peer with the plugin if the host's is out of range", async () => {
  const { plugin } = product({}, { 'node_modules/zod/package.json': '{ "version": "4.0.0" }' })
  const peers = {
    peerDependencies: { zod: '^3' },
    peerDependenciesMeta: { zod: { optional: true } },
  }
  fakeNpm({ 'x/package.json': JSON.stringify(peers) }, 'case "$*" in *"zod@^3") exit 1; esac')
  expect(await plugin('add', 'x')).toMatchObject(refused('"npm add" failed'))
})

it('gives an empty config to a schema that needs one, and names a key that it lacks', async () => {
  const schema = (shape) => ({
    'x/package.json': '{ "type": "module", "peerDependencies": { "zod": "^4" } }',
    'x/index.js': says('x', `import { z } from 'zod'\nexport const Config = z.object(${shape})`),
  })
  const { plugin, dir, patch } = product()
  install(dir, 'zod')
  fakeNpm(schema('{ room: z.string() }'))
  expect(await plugin('add', 'x')).toMatchObject(refused('room'))
  fakeNpm(schema("{ room: z.string().default('a') }"))
  expect(await plugin('add', 'x')).toMatchObject(OK)
  expect(patch()).toContain('config: {}')
})

it('allows a URL that was typed, and says how to allow an install script that npm skipped', async () => {
  const { plugin } = product()
  const files = {
    '.package-lock.json': '{ "packages": { "node_modules/x": { "hasInstallScript": true } } }',
    'x/package.json': '{}',
    'x/cordis.patch.yml': '- { id: api, config: 1 }',
  }
  fakeNpm(
    files,
    `case "$*" in install-scripts*) echo '{"allowScripts":[{"name":"x"}]}'; exit;; *--allow-git=root*) ;; *) exit 1; esac`,
  )
  expect(await plugin('add', 'git+file:///x')).toMatchObject({
    stdout: expect.stringMatching(/^added x, in /),
    stderr: expect.stringMatching(/skipped the install script of x; .*allow_all_scripts=true/),
  })
  fakeNpm(files, 'case "$*" in install-scripts*) exit 1; esac')
  expect(await plugin('add', 'x', 'a=1')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^[^\n]*it has 0 entries/),
  })
})

it('takes a package that was copied by hand as it lies, and keeps one that another needs', async () => {
  const { plugin, has } = product({
    'plugins/lost/package.json':
      '{ "cordisBoot": { "version": 2 }, "dependencies": { "lost": "1" } }',
    // A killed `add` has left this.
    'plugins/half/package.json': '{ "cordisBoot": { "version": 2 } }',
    'node_modules/extra/package.json': '{ "type": "module", "peerDependencies": { "x": "^1" } }',
    'node_modules/extra/index.js': says('extra', "import 'x'"),
  })
  const x = (version) => ({
    'x/package.json': `{ "type": "module", "version": "${version}" }`,
    'x/index.js': says('x'),
  })
  fakeNpm(x('1.0.0'))
  await plugin('add', 'x')
  expect(await plugin('add', 'extra')).toMatchObject(OK)
  fakeNpm(x('2.0.0'))
  expect(await plugin('add', 'x')).toMatchObject(refused('extra needs x \\^1'))
  expect((await plugin('remove', 'x')).stdout).toContain('x stays installed, since extra needs it')
  expect(await plugin('remove', 'extra')).toMatchObject(OK)
  expect([has('x'), has('extra'), has('../plugins/half')]).toEqual([true, true, false])
  expect(has('../plugins/lost')).toBe(true)
})

it('installs, upgrades and removes a real folder on a file system with no links', async () => {
  const { plugin, run, has, installed } = product()
  vi.spyOn(links, 'setLink').mockImplementation(() => {
    throw new Error('ENOTSUP')
  })
  const own = tarballOf(packageOf('@me/own', { 'index.js': '' }))
  const code = (word) => ({ 'index.js': says(word, "import '@me/own'") })
  const source = packageOf('x', code('first'), { dependencies: { '@me/own': own } })
  expect(await plugin('add', source)).toMatchObject(OK)
  writeFiles(source, code('second'))
  expect(await plugin('add', 'x')).toMatchObject(OK)
  expect(await run()).toMatchObject({ ...OK, stdout: expect.stringContaining('second') })
  expect(await plugin('remove', 'x')).toMatchObject(OK)
  expect([has('x'), installed()]).toEqual([false, []])
})

it('does not add what it could not check', async () => {
  const { plugin, installed } = product({ 'cordis.patch.yml': '- { id: gone, disabled: true }' })
  fakeNpm({ 'x/package.json': '{}' })
  expect(await plugin('add', 'x')).toMatchObject(refused('"gone"', 'nothing was changed'))
  fakeProgram('npm', 'true')
  expect(await plugin('add', 'x')).toMatchObject(refused('npm installed nothing'))
  fakeProgram('npm', `echo '{ "dependencies": { "cordis": "4" } }' > package.json`)
  expect(await plugin('add', 'cordis')).toMatchObject(refused('cordis comes with the app'))
  expect(installed()).toEqual([])
})

it('writes nothing after Ctrl-C during the check', async () => {
  const { dir, bin, folder } = product({ 'cordis.patch.yml': '[]' })
  const started = join(folder, 'started')
  fakeNpm({
    'x/package.json': '{}',
    'x/index.js': `require('fs').writeFileSync('${started}', ''); for (;;);`,
  })
  const options = { tools: true, defaultConfig: join(dir, 'acme.yml') }
  const { proc, exited } = startOwnBin('acme', options, ['plugin', 'add', 'x'], bin)
  await vi.waitFor(() => expect(existsSync(started)).toBe(true), { timeout: 30_000 })
  proc.emit('SIGINT', 'SIGINT')
  await exited
  await vi.waitFor(() => expect(existsSync(join(folder, '.cordis-plugins.lock'))).toBe(false))
  expect(existsSync(join(folder, 'node_modules/x'))).toBe(false)
})

it("finishes a switch that was killed, leaves the user's own links, and warns of one that it cannot change", async () => {
  // The name of its new link is too long. Unlike a read-only folder, that stops root too.
  const long = 'x'.repeat(250)
  const { plugin, folder, dir } = product(
    { 'node_modules/a/package.json': '{}' },
    { 'node_modules/kit/package.json': '{}', [`node_modules/${long}/package.json`]: '{}' },
  )
  const link = (name) => join(folder, 'node_modules', name)
  const checkout = scratch()
  symlinkSync('a', link('b~next-1'))
  symlinkSync(checkout, link('kit'))
  symlinkSync('/gone/acme', link('acme'))
  symlinkSync('/gone/long', link(long))
  expect(await plugin('list')).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("warning: your plugins may not get the app's own xxx"),
  })
  await plugin('remove', 'zzz', '--safe')
  expect([readlinkSync(link('b')), readlinkSync(link('kit')), realpathSync(link('acme'))]).toEqual([
    'a',
    checkout,
    dir,
  ])
})

it.each([
  ['pnpm', {}, './x', '--ignore-workspace-root-check ./x'],
  ['yarn', {}, 'file:../x', 'file:../x'],
  ['yarn', { workspaces: ['a'] }, 'x@1', '-W x@1'],
])("gives a project's %s the spec as it was typed: %j %s", async (manager, more, spec, words) => {
  const manifest = JSON.stringify({
    packageManager: `${manager}@1`,
    dependencies: { other: '1' },
    ...more,
  })
  const dir = scratch({
    'cordis.yml': '[]',
    'package.json': manifest,
    'yarn.lock': '# yarn lockfile v1',
  })
  vi.spyOn(process, 'cwd').mockReturnValue(dir)
  fakeProgram(manager, `test "$*" = "add ${words}"`)
  expect(await runCli('plugin', 'add', spec)).toMatchObject(refused(`${manager} did not list it`))
})

it('repairs one of two missing bundles, and refuses an upgrade that no longer provides', async () => {
  const { plugin } = product({
    'needy.mjs': says('needy', "export const inject = ['database']"),
    'cordis.patch.yml': '- bundle: x\n- bundle: y\n- insert: [name: ./needy.mjs]',
  })
  const bundle = (code) => ({
    'x/package.json': '{}',
    'x/cordis.patch.yml': '- insert: [{ id: db, name: ./db.mjs }]',
    'x/db.mjs': `export function apply(ctx) { ${code} }`,
  })
  fakeNpm(bundle("ctx.provide('database', 1)"))
  expect(await plugin('add', 'x')).toMatchObject(OK)
  expect(await plugin('remove', 'y')).toMatchObject(OK)
  fakeNpm(bundle(''))
  expect(await plugin('add', 'x')).toMatchObject(refused('waits for service "database"'))
})

it('is not blamed for a fault that the missing bundle had hidden', async () => {
  const { plugin } = product({ 'cordis.patch.yml': '- bundle: x\n- insert: [name: ./lost.mjs]' })
  fakeNpm({ 'x/package.json': '{}', 'x/cordis.patch.yml': '[]' })
  expect(await plugin('add', 'x')).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/warning: .*lost\.mjs/),
  })
})
