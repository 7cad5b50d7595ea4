import { statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import { enableCompileCache } from '../../src/bin/compile-cache.ts'
import { ownProcess } from '../../src/bin/index.ts'
import { rememberResolutions } from '../../src/system/resolution-cache.ts'
import { project } from '../support/app.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'

// The real one sees the test runner's hooks, and stays off.
vi.mock('../../src/system/resolution-cache.ts', () => ({ rememberResolutions: vi.fn() }))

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
])('stays as it is with %j', (env) => {
  const node = fakeNode()
  expect(enableCompileCache({ HOME: scratch(), ...env })).toBeUndefined()
  expect(node.folder).toBeUndefined()
})

it('holds our own code after a real start, wherever Node has one', async () => {
  const [cwd, XDG_CACHE_HOME] = [scratch({ 'cordis.yml': '[]' }), scratch()]
  const env = { XDG_CACHE_HOME, NODE_DEBUG_NATIVE: 'COMPILE_CACHE' }
  await runBin('cordis-boot', ['run'], { cwd, env })
  const { stderr } = await runBin('cordis-boot', ['run'], { cwd, env })
  const hasCache = 'enableCompileCache' in process.getBuiltinModule('node:module')
  expect(/core\.js was accepted/.test(stderr)).toBe(hasCache)
})

it.each([
  ['22.20.0', false],
  ['24.0.0', true],
])('on Node %s, keeps resolutions: %s', async (node, hasResolutions) => {
  fakeNode()
  vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node })
  vi.mocked(rememberResolutions).mockClear()
  const HOME = project({ 'cordis.yml': '[]' })
  await ownProcess('shop', {}, Object.assign(fakeProcess().proc, { env: { HOME } }))
  expect(vi.mocked(rememberResolutions).mock.calls.length > 0).toBe(hasResolutions)
})
