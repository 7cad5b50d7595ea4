// The example in template/, bundled into one file, and the edit loop.
import { cpSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync } from 'esbuild'
import { describe, expect, it } from 'vitest'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { runNode, startBin, startNode } from '../support/spawn.ts'

/** Leaves a folder with the bundle and no node_modules. */
function bundled(dir, entry, options = {}) {
  install(dir, 'cordis-boot', 'cordis', 'zod')
  const outfile = join(dir, 'dist/bin.mjs')
  const settings = { bundle: true, platform: 'node', format: 'esm', logLevel: 'error' }
  buildSync({ ...settings, entryPoints: [join(dir, entry)], outfile, ...options })
  rmSync(join(dir, 'node_modules'), { recursive: true })
  return outfile
}

describe('a bin in one file', () => {
  function acme() {
    const dir = scratch()
    cpSync(join(projectRoot, 'template'), dir, { recursive: true })
    renameSync(join(dir, 'manifest.json'), join(dir, 'package.json'))
    return { bin: bundled(dir, 'src/bin.ts'), cwd: scratch({ token: 'hunter2-x\n' }) }
  }

  it('serves under its own supervisor, with a mounted secret', async () => {
    const { bin, cwd } = acme()
    const args = [bin, 'supervise', 'serve', '-p', '0']
    const env = { ACME_TOKEN_FILE: 'token' }
    const app = startNode(args, { cwd, env })
    await app.printed('\n')
    const [url] = /http:\S+/.exec(app.output.stdout) ?? [app.output.stderr]
    const headers = { authorization: 'Bearer hunter2-x' }
    expect((await fetch(url)).status).toBe(401)
    expect((await fetch(url, { method: 'POST', body: 'anvil', headers })).status).toBe(200)
    app.child.kill('SIGTERM')
    expect(await app.done).toMatchObject({ status: 143, stderr: '' })
  })

  it('checks and explains itself', async () => {
    const { bin, cwd } = acme()
    const run = (...args) => runNode([bin, ...args], { cwd, env: { ACME_TOKEN_FILE: 'token' } })
    expect(await run('check', 'serve', '--boot', '-p', '0')).toMatchObject({
      status: 0,
      stderr: '',
    })
    expect((await run('graph')).stdout).toContain('cordis:store')
    expect((await run('explain', 'ACME_TOKEN')).stdout).toMatch(/^ACME_TOKEN +token +\*\*\*/)
  })

  it("computes checksums, and names the line of a plugin's file beside it", async () => {
    const cwd = scratch({
      'bin.mjs': `import { boot, installFailLoud, loadEnv } from 'cordis-boot'
        import { defineEnv } from 'cordis-boot/env'
        installFailLoud('shop')
        loadEnv('shop', { declarations: defineEnv({ checksums: { default: ['*.yml'] } }) })
        await boot('shop', 'cordis.yml')`,
      'cordis.yml': '- name: ./a.mjs',
      'a.mjs':
        'export const apply = () => { throw new Error(process.env.CORDIS_CHECKSUM_CHANGED) }',
    })
    expect((await runNode([bundled(cwd, 'bin.mjs')], { cwd })).stderr).toBe(
      'shop: cordis.yml:1:3: ./a.mjs failed to start: true (a.mjs:1:36)\n',
    )
  })
})

describe('supervise', () => {
  const FILES = {
    'cordis.yml': '- name: ./a.mjs',
    'a.mjs': `import { word } from './lib/word.mjs'
      export const apply = () => { console.log('says', word); setInterval(() => {}, 1000) }`,
    'lib/word.mjs': 'export const word = "one"',
  }

  it('--watch restarts for what a plugin imports, and waits out a broken edit', async () => {
    const cwd = scratch(FILES)
    const app = startBin('cordis-boot', ['supervise', '--watch'], { cwd })
    await app.printed('says one')
    writeFiles(cwd, { 'lib/word.mjs': 'export const word = "two"' })
    await app.printed('says two')
    writeFiles(cwd, { 'lib/word.mjs': 'export const word = ' })
    await app.printed('not restarting')
    writeFiles(cwd, { 'lib/word.mjs': 'export const word = "three"' })
    await app.printed('says three')
    app.child.kill('SIGTERM')
    expect((await app.done).stderr).toContain('restarting (lib/word.mjs changed)')
  })

  it('--stop-timeout reaches the app, which then says what would not stop', async () => {
    const cwd = scratch({
      'cordis.yml': '- name: ./a.mjs',
      'a.mjs': `export const apply = (ctx) => {
        setInterval(() => console.log(process.env.CORDIS_STOP_TIMEOUT_MS), 100)
        ctx.effect(() => () => new Promise(() => {}))
      }`,
    })
    const app = startBin('cordis-boot', ['supervise', '--stop-timeout', '321'], { cwd })
    await app.printed('321\n321')
    app.child.kill('SIGTERM')
    expect((await app.done).stderr).toMatch(/^[^\n]*a.mjs would not stop[^\n]*\n$/)
  })
})
