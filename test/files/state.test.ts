import { readdirSync, readFileSync, statSync } from 'node:fs'
import os from 'node:os'
import { join, resolve } from 'node:path'
import { expect, it, vi } from 'vitest'
import { defaultStateRoot, homeFolder, stateFolder } from '../../src/files/folders.ts'
import { writeFileAtomically } from '../../src/files/state.ts'
import { scratch } from '../support/scratch.ts'

it('writes a private file, and makes its folders', () => {
  const file = join(scratch(), 'a/b/state.json')
  writeFileAtomically(file, 'old')
  writeFileAtomically(file, 'new')
  expect(readFileSync(file, 'utf8')).toBe('new')
  expect(statSync(file).mode & 0o777).toBe(0o600)
})

it('leaves no temporary file when the write fails', () => {
  const dir = scratch({ 'taken/file': '' })
  expect(() => writeFileAtomically(join(dir, 'taken'), 'text')).toThrow('rename')
  expect(readdirSync(dir)).toEqual(['taken'])
})

it.each([
  [{ XDG_STATE_HOME: resolve('/x') }, '/x/cordis-boot'],
  [{ XDG_STATE_HOME: 'relative', USERPROFILE: resolve('/u') }, '/u/.local/state/cordis-boot'],
])('finds the state root from %j', (env, root) => {
  expect(defaultStateRoot(env)).toBe(resolve(root))
})

it('falls back to the temp folder for a user with no home folder', () => {
  expect(homeFolder({})).toBe(os.homedir())
  vi.spyOn(os, 'homedir').mockImplementation(() => {
    throw new Error('ENOENT')
  })
  expect(homeFolder({})).toBe(os.tmpdir())
})

it('names a state folder after its project', () => {
  expect(stateFolder('root', '/srv/my shop/cordis.yml')).toMatch(/^root.my_shop-[\da-f]{16}$/)
})
