import { existsSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import { enableCaches } from '../../src/bin/caches.ts'
import { ownProcess } from '../../src/bin/index.ts'
import { rememberResolutions } from '../../src/system/resolution-cache.ts'
import { project } from '../support/app.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'

vi.mock('../../src/system/resolution-cache.ts')

/** Node 20 has no such cache, and a later Node must not get one inside the test runner. */
function fakeCache() {
  const enable = vi.fn()
  const real = process.getBuiltinModule.bind(process)
  vi.spyOn(process, 'getBuiltinModule').mockImplementation((name) =>
    name === 'node:module' ? { enableCompileCache: enable } : real(name),
  )
  return enable
}

it("is turned on by a bin, in a private folder of the user's", async () => {
  const enable = fakeCache()
  const HOME = project({ 'cordis.yml': '[]' })
  const { proc } = fakeProcess()
  await ownProcess('shop', {}, Object.assign(proc, { env: { HOME } }))
  const folder = join(HOME, '.cache/cordis-boot/compiled')
  expect(enable).toHaveBeenCalledExactlyOnceWith(folder)
  expect(statSync(folder).mode & 0o077).toBe(0)
})

it.each([
  { NODE_COMPILE_CACHE: '/elsewhere' },
  { NODE_DISABLE_COMPILE_CACHE: '1' },
  { XDG_CACHE_HOME: '/dev/null/cache' },
])('stays as it is with %j', async (env) => {
  const enable = fakeCache()
  expect(await enableCaches({ HOME: scratch(), ...env }, 'app')).toBeUndefined()
  expect(enable).not.toHaveBeenCalled()
})

it('is filled by a real start wherever Node has one', async () => {
  const [cwd, XDG_CACHE_HOME] = [scratch({ 'cordis.yml': '[]' }), scratch()]
  await runBin('cordis-boot', ['run'], { cwd, env: { XDG_CACHE_HOME } })
  const hasCache = 'enableCompileCache' in process.getBuiltinModule('node:module')
  expect(existsSync(join(XDG_CACHE_HOME, 'cordis-boot/compiled'))).toBe(hasCache)
})

it.each([
  ['22.20.0', 0],
  ['24.0.0', 1],
])('on Node %s, sets %i hooks for resolutions', async (node, count) => {
  fakeCache()
  vi.mocked(rememberResolutions).mockClear()
  vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node })
  await enableCaches({ HOME: scratch() }, 'app')
  expect(vi.mocked(rememberResolutions)).toHaveBeenCalledTimes(count)
})
