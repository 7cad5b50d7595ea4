import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { install, scratch } from '../support/scratch.ts'
import { binPath, startNode } from '../support/spawn.ts'

const FILES = {
  'cordis.yml': '- name: ./plugin.mjs',
  'plugin.mjs': 'export function apply() {}',
  'three-lines.mjs': `import { boot, installFailLoud, loadEnv, resolveConfigPath } from 'cordis-boot'
    installFailLoud('shop')
    loadEnv('shop')
    await boot('shop', resolveConfigPath('cordis.yml', process.env.CORDIS_SNAPSHOT))`,
  'declarations.mjs': `import 'cordis-boot/env'`,
  'own.mjs': `import { boot, loadEnv } from 'cordis-boot'
    import { ownProcess } from 'cordis-boot/process'
    const launch = await ownProcess('shop', { tools: true })
    const env = loadEnv('shop', await launch.envOptions(launch.config))
    launch.ready(await boot('shop', launch.config, launch.bootOptions(env)))`,
  'list.cjs': `process.on('exit', () => {
    require('node:fs').writeFileSync('builtins', process.moduleLoadList.join('\\n'))
    const session = new (require('node:inspector').Session)()
    const loaded = []
    session.connect()
    session.on('Debugger.scriptParsed', ({ params }) => loaded.push(params.url))
    session.post('Debugger.enable')
    require('node:fs').writeFileSync('loaded', loaded.join('\\n'))
  })`,
}

/** The packages, Node's modules and the source files that a start has loaded. */
async function loadedBy(...args) {
  const cwd = install(scratch(FILES), 'cordis-boot')
  const { status, stderr } = await startNode(['-r', './list.cjs', ...args], { cwd }).done
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
  const urls = readFileSync(join(cwd, 'loaded'), 'utf8')
  const sourcesIn = (url) => {
    const map = new URL(`${url}.map`)
    if (!existsSync(map))
      return readFileSync(new URL(url), 'utf8').match(/(?<=^\/\/ )src\/\S+$/gm) ?? []
    return JSON.parse(readFileSync(map, 'utf8')).sources.map((file) => file.replace('../', ''))
  }
  return {
    packages: new Set(urls.match(/(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/g)),
    builtins: readFileSync(join(cwd, 'builtins'), 'utf8').split('\n'),
    sources: urls.match(/^file:.*\/dist\/.*/gm).flatMap(sourcesIn),
  }
}

it('a bin of the five helpers alone loads only them, cordis and its loader', async () => {
  const { packages, sources } = await loadedBy('three-lines.mjs')
  expect(packages).toEqual(new Set(['@cordisjs/plugin-loader', 'cordis', 'cosmokit']))
  expect(sources).toContain('src/boot.ts')
  expect(sources.filter((file) => /^src\/(?:edit|app|tools|bin|agent)\//.test(file))).toEqual([])
})

it('declarations do not load the snapshot', async () => {
  const { sources } = await loadedBy('declarations.mjs')
  expect(sources).toContain('src/env/declarations/define.ts')
  expect(sources.filter((file) => file.startsWith('src/tools/inspect/'))).toEqual([])
})

it('status --fast and enter do not load the code that defines declarations', async () => {
  const { sources } = await loadedBy(binPath('cordis-boot'), 'status', '--fast')
  expect(sources).toContain('src/tools/inspect/enter.ts')
  expect(sources).not.toContain('src/env/declarations/define.ts')
})

it.each([[binPath('cordis-boot'), 'run'], ['own.mjs']])(
  "a start loads no tool's code, and none of Node's for child processes %#",
  async (...args) => {
    const { sources, builtins } = await loadedBy(...args)
    expect(builtins).toContain('NativeModule fs')
    expect(builtins.filter((name) => /cluster|child_process|comparisons/.test(name))).toEqual([])
    expect(sources).toContain('src/bin/command-line.ts')
    // That file gives the constant by which a bin knows that it is supervised.
    const isTool = (file) =>
      file.startsWith('src/tools/') && !/\/(protocol|tools\/index)\.ts$/.test(file)
    expect(sources.filter(isTool)).toEqual([])
  },
)

it('a stack names our functions, and with source maps our files, which are never blamed', async () => {
  const bin = `import { boot, installFailLoud } from 'cordis-boot'
    installFailLoud('shop')
    await boot('shop', 'cordis.yml', { timeout: 'soon' })`
  const cwd = install(scratch({ 'bin.mjs': bin }), 'cordis-boot')
  const stderrWith = async (...flags) =>
    (await startNode([...flags, 'bin.mjs'], { cwd, env: { CORDIS_DEBUG: '1' } }).done).stderr
  expect(await stderrWith()).toMatch(/\(bin\.mjs:3:\d+\)\n[^]*at checkOptions [^]*at boot /)
  expect(await stderrWith('--enable-source-maps')).toMatch(
    /\(bin\.mjs:3:\d+\)\n[^]*at boot \(.*src\/boot\.ts:\d+/,
  )
})
