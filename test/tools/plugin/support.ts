import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { expect, vi } from 'vitest'
import { startOwnBin } from '../../support/cli.ts'
import { install, scratch, writeFiles } from '../../support/scratch.ts'
import { runNode } from '../../support/spawn.ts'

export const says = (word, more = '') =>
  `${more}\nexport const apply = (ctx, config) => console.log('${word}', JSON.stringify(config))`

export function packageOf(name, files, manifest = {}) {
  const own = { name, version: '1.0.0', type: 'module', main: 'index.js', ...manifest }
  return scratch({ 'package.json': JSON.stringify(own), ...files })
}

export function tarballOf(folder, file = join(scratch(), 'package.tgz')) {
  execFileSync('tar', ['czf', file, '-C', dirname(folder), basename(folder)])
  return file
}

export const slack = () =>
  packageOf(
    'acme-plugin-slack',
    { 'index.js': says('slack', "import 'cordis'") },
    { peerDependencies: { acme: '^2.0.0', cordis: '*' } },
  )

export const suite = () =>
  packageOf('suite', {
    'cordis.patch.yml':
      '- insert:\n  - { id: one, name: suite, config: { key: !!js env.SUITE_PIN } }\n  - { id: two, name: ./two.js }',
    'cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
      export default defineEnv({ prefix: 'SUITE_', variables: { SUITE_PIN: field.integer({ secret: true }) } })`,
    'index.js': says('one'),
    'two.js': says('two'),
  })

export function offline(home) {
  const env = {
    HOME: home,
    XDG_CONFIG_HOME: home,
    XDG_STATE_HOME: home,
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    npm_config_loglevel: 'silent',
  }
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  return env
}

/** A product. `plugin` runs in this process, and `run` in another. */
export function product(userFiles = {}, ownFiles = {}, commands?) {
  const dir = install(
    scratch({
      'package.json': '{ "name": "acme", "version": "2.0.0" }',
      'acme.yml':
        '- { id: store, name: ./store.mjs, config: { size: 1, hosts: [a], made: !!js "({})" } }\n- { id: api, name: ./api.mjs }',
      'store.mjs':
        "export const provide = 'store'\nexport const apply = (ctx) => void ctx.provide('store', 1)",
      'api.mjs': says('api', "export const inject = ['store']"),
      'bin.mjs': `import { boot, installFailLoud, loadEnv } from 'cordis-boot'
        import { ownProcess } from 'cordis-boot/process'
        installFailLoud('acme')
        const launch = await ownProcess('acme', { tools: true, commands: ${JSON.stringify(commands)}, defaultConfig: new URL('acme.yml', import.meta.url) })
        launch.ready(await boot('acme', launch.config, launch.bootOptions(loadEnv('acme', await launch.envOptions(launch.config)))))`,
      ...ownFiles,
    }),
    'cordis-boot',
    'cordis',
  )
  const home = scratch()
  const folder = join(home, 'acme')
  writeFiles(folder, userFiles)
  const env = offline(home)
  const bin = join(dir, 'bin.mjs')
  const options = { tools: true, commands, defaultConfig: join(dir, 'acme.yml'), resolveFrom: bin }
  return {
    dir,
    bin,
    env,
    folder,
    installed: () => readdirSync(join(folder, 'plugins')).filter((name) => name !== 'node_modules'),
    patch: (name = 'cordis.patch.yml') => readFileSync(join(folder, name), 'utf8'),
    has: (name) => existsSync(join(folder, 'node_modules', name)),
    plugin: (...args) => startOwnBin('acme', options, ['plugin', ...args], bin).exited,
    run: (...args) => runNode([bin, ...args], { cwd: home, env }),
  }
}

export const OK = { status: 0, stderr: '' }
export const refused = (...texts) => ({
  status: 1,
  stderr: expect.stringMatching(new RegExp(texts.join('[^]*'))),
})
