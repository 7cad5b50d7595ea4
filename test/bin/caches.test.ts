import { existsSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import { enableCaches } from '../../src/bin/caches.ts'
import { ownProcess } from '../../src/bin/index.ts'
import { project } from '../support/app.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'

// The real one sees the test runner's hooks, and stays off.
vi.mock('../../src/system/resolution-cache.ts', () => ({ rememberResolutions: () => () => {} }))

/** Node 20 has no such cache, and a later Node must not get one inside the test runner. */
function fakeNode() {
  const node = { folder: undefined, enableCompileCache: (folder) => (node.folder = folder) }
  const real = process.getBuiltinModule.bind(process)
  vi.spyOn(process, 'getBuiltinModule').mockImplementation((name) =>
    name === 'node:module' ? node : real(name),
  )
  return node
}

it("is turned on by a bin, in a private folder of the user's", async () => {
  const node = fakeNode()
  const HOME = project({ 'cordis.yml': '[]' })
  const { proc } = fakeProcess()
  await ownProcess('shop', {}, Object.assign(proc, { env: { HOME } }))
  const folder = join(HOME, '.cache/cordis-boot/compiled')
  expect(node.folder).toBe(folder)
  expect(statSync(folder).mode & 0o077).toBe(0)
})

it.each([
  { NODE_COMPILE_CACHE: '/elsewhere' },
  { NODE_DISABLE_COMPILE_CACHE: '1' },
  { XDG_CACHE_HOME: '/dev/null/cache' },
])('stays as it is with %j', async (env) => {
  const node = fakeNode()
  expect(await enableCaches({ HOME: scratch(), ...env }, 'app')).toBeUndefined()
  expect(node.folder).toBeUndefined()
})

it('is filled by a real start wherever Node has one', async () => {
  const [cwd, XDG_CACHE_HOME] = [scratch({ 'cordis.yml': '[]' }), scratch()]
  await runBin('cordis-boot', ['run'], { cwd, env: { XDG_CACHE_HOME } })
  const hasCache = 'enableCompileCache' in process.getBuiltinModule('node:module')
  expect(existsSync(join(XDG_CACHE_HOME, 'cordis-boot/compiled'))).toBe(hasCache)
})

it.each([
  ['22.20.0', false],
  ['24.0.0', true],
])('on Node %s, has resolutions to save: %s', async (node, hasResolutions) => {
  fakeNode()
  vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node })
  const save = await enableCaches({ HOME: scratch() }, 'app')
  expect(save !== undefined).toBe(hasResolutions)
})
