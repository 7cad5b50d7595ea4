import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it } from 'vitest'
import { install, scratch } from '../support/scratch.ts'
import { binPath, runBin } from '../support/spawn.ts'

const printing = (text) => `export const apply = () => console.log('${text}')`
const run = (cwd, NODE_OPTIONS = '') =>
  runBin('cordis-boot', ['run'], { cwd, env: { NODE_OPTIONS } })

describe('a package loads as import() would load it', () => {
  const packaged = (mark = '') => ({
    'cordis.yml': '- name: plug',
    'node_modules/plug/package.json': `${mark}{ "exports": { "dev": "./dev.mjs", "import": "./index.mjs" } }`,
    'node_modules/plug/dev.mjs': printing('dev'),
    'node_modules/plug/index.mjs': printing('release'),
  })

  it('under --conditions', async () => {
    const result = await run(scratch(packaged()), '--conditions=dev')
    expect(result).toMatchObject({ stdout: 'dev\n', stderr: '' })
  })

  it('with a byte order mark in its package.json', async () => {
    expect(await run(scratch(packaged('\ufeff')))).toMatchObject({
      stdout: 'release\n',
      stderr: '',
    })
  })

  it("through a resolve hook that looks at the importer, as Yarn's does", async () => {
    const dir = scratch({
      'cordis.yml': '- name: plug',
      'store/plug.mjs': printing('hooked'),
      'register.mjs': `import { register } from 'node:module'
        register('./hooks.mjs', import.meta.url)`,
      'hooks.mjs': `export const resolve = (name, context, next) =>
        next(name === 'plug' ? new URL('store/plug.mjs', context.parentURL).href : name)`,
    })
    const flags = `--no-deprecation --import ${pathToFileURL(join(dir, 'register.mjs')).href}`
    expect(await run(dir, flags)).toMatchObject({ stdout: 'hooked\n', stderr: '' })
  })

  it('through a tsconfig alias under tsx', async () => {
    const dir = scratch({
      'cordis.yml': '- name: "@app/db"',
      'package.json': '{ "type": "module" }',
      'tsconfig.json': '{ "compilerOptions": { "paths": { "@app/*": ["./src/*"] } } }',
      'src/db.ts': printing('aliased'),
    })
    expect(await run(install(dir, 'tsx'), '--import tsx')).toMatchObject({ stdout: 'aliased\n' })
  })
})

it.each(['run', 'check'])('%s loads hundreds of plugins with 256 descriptors', (command) => {
  const names = Array.from({ length: 600 }, (_, number) => `./${number}.mjs`)
  const cwd = scratch({
    'cordis.yml': JSON.stringify(names.map((name) => ({ name }))),
    ...Object.fromEntries(names.map((name) => [name, 'export function apply() {}'])),
  })
  const args = [
    '-c',
    'ulimit -n 256; exec "$@"',
    'sh',
    process.execPath,
    binPath('cordis-boot'),
    command,
  ]
  const options = { cwd, env: { PATH: process.env.PATH, HOME: scratch() }, encoding: 'utf8' }
  // A busy machine may take long enough for the warning about a slow start.
  const stderr = expect.stringMatching(/^(?:.*still starting.*\n)?$/)
  expect(spawnSync('sh', args, options)).toMatchObject({ status: 0, stderr })
})
