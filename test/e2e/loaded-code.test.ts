import { readFileSync } from 'node:fs'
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
  'own.mjs': `import { boot, loadEnv } from 'cordis-boot'
    import { ownProcess } from 'cordis-boot/process'
    const launch = await ownProcess('shop', { tools: true })
    const env = loadEnv('shop', await launch.envOptions(launch.config))
    launch.ready(await boot('shop', launch.config, launch.bootOptions(env)))`,
  'list.cjs': `process.on('exit', () => {
    const session = new (require('node:inspector').Session)()
    const loaded = []
    session.connect()
    session.on('Debugger.scriptParsed', ({ params }) => loaded.push(params.url))
    session.post('Debugger.enable')
    require('node:fs').writeFileSync('loaded', loaded.join('\\n'))
  })`,
}

/** The packages and the source files that a start has loaded. The build names each source. */
async function loadedBy(...args) {
  const cwd = install(scratch(FILES), 'cordis-boot')
  const { status, stderr } = await startNode(['-r', './list.cjs', ...args], { cwd }).done
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
  const urls = readFileSync(join(cwd, 'loaded'), 'utf8')
  const sourcesIn = (url) =>
    readFileSync(new URL(url), 'utf8').match(/(?<=^\/\/ ?\S* )src\/\S+$/gm) ?? []
  return {
    packages: new Set(urls.match(/(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/g)),
    sources: urls.match(/^file:.*\/dist\/.*/gm).flatMap(sourcesIn),
  }
}

it('a bin of the five helpers alone loads only them, cordis and its loader', async () => {
  const { packages, sources } = await loadedBy('three-lines.mjs')
  expect(packages).toEqual(new Set(['@cordisjs/plugin-loader', 'cordis', 'cosmokit']))
  expect(sources).toContain('src/boot.ts')
  expect(sources.filter((file) => /^src\/(?:edit|app|tools|bin|agent)\//.test(file))).toEqual([])
})

it.each([[binPath('cordis-boot'), 'run'], ['own.mjs']])(
  "a start loads no tool's code %#",
  async (...args) => {
    const { sources } = await loadedBy(...args)
    expect(sources).toContain('src/bin/command-line.ts')
    // That file gives the constant by which a bin knows that it is supervised.
    const isTool = (file) =>
      file.startsWith('src/tools/') && !/\/(protocol|tools\/index)\.ts$/.test(file)
    expect(sources.filter(isTool)).toEqual([])
  },
)
