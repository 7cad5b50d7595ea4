import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs'
import os from 'node:os'
import { join, resolve } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { gatherEnv } from '../../src/env/layered.ts'
import {
  defaultStateRoot,
  expandHome,
  stateFolder,
  userConfigFolder,
} from '../../src/system/folders.ts'
import { readStateFile, writeFileAtomically } from '../../src/system/state.ts'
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

describe('a user with no home folder', () => {
  function withoutHome() {
    expect(expandHome('~', {})).toBe(os.homedir())
    vi.spyOn(os, 'homedir').mockImplementation(() => {
      throw new Error('ENOENT')
    })
    const temp = scratch({ '.config/shop/.env': 'PLANTED=1' })
    vi.stubEnv('TMPDIR', temp)
    return join(temp, `cordis-boot-${process.geteuid()}`)
  }

  it('has no user file, and keeps a "~" as written', () => {
    withoutHome()
    const env = gatherEnv({ name: 'shop', cwd: scratch(), launch: {} })
    expect(env.values.PLANTED).toBeUndefined()
    expect(expandHome('~/data', {})).toBe('~/data')
  })

  it('includes one whose HOME is empty', () => {
    vi.stubEnv('HOME', '')
    vi.spyOn(os, 'homedir').mockReturnValue('')
    expect(userConfigFolder({ HOME: '' })).toBeUndefined()
  })

  it('keeps state in a private temporary folder', () => {
    const own = withoutHome()
    expect(defaultStateRoot({})).toBe(join(own, 'cordis-boot'))
    expect(statSync(own).mode & 0o777).toBe(0o700)
  })

  it.each([
    ['open to others', (own) => (mkdirSync(own), chmodSync(own, 0o777))],
    ['a link', (own) => symlinkSync(scratch(), own)],
    ["another user's", () => vi.spyOn(process, 'geteuid').mockReturnValue(process.geteuid() + 1)],
  ])('keeps no state if that folder is %s', (_, plant) => {
    plant(withoutHome())
    const file = join(defaultStateRoot({}), 'state.json')
    expect(readStateFile(file)).toBe('')
    expect(() => writeFileAtomically(file, 'text')).toThrow('ENOTDIR')
  })
})

it('names a state folder after its project', () => {
  expect(stateFolder('root', '/srv/my shop/cordis.yml')).toMatch(/^root.my_shop-[\da-f]{16}$/)
})
