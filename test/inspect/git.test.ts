import { chmodSync, existsSync, readFileSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { gitTier } from '../../src/inspect/tiers/git.ts'
import { isolateProcessEnv } from '../env/support.ts'
import { scratch, writeFiles } from '../support/scratch.ts'
import { git } from './support.ts'

isolateProcessEnv()

function repository(files = { file: 'text' }) {
  const dir = scratch(files)
  git(dir, 'init', '-b', 'main')
  git(dir, 'add', '.')
  git(dir, 'commit', '-m', 'first')
  return dir
}
const read = async (dir) => (await gitTier(dir, process.env)).value

it('gives the branch, the commit and whether the tree is dirty', async () => {
  const dir = repository()
  const commit = git(dir, 'rev-parse', 'HEAD')
  expect(await read(dir)).toEqual({ branch: 'main', commit, dirty: false })
  git(dir, 'checkout', '--detach')
  writeFiles(dir, { 'sub/new': '' })
  expect(await read(join(dir, 'sub'))).toEqual({ commit, dirty: true })
})

it('gives no commit for an empty repository', async () => {
  const dir = scratch()
  git(dir, 'init', '-b', 'main')
  expect(await read(dir)).toEqual({ branch: 'main', dirty: false })
})

it('is unavailable with no repository, a broken one or no git', async () => {
  const reason = async (dir, env = process.env) => (await gitTier(dir, env)).reason
  expect(await reason(scratch())).toMatch(/not in a git/)
  expect(await reason(scratch({ '.git': 'junk' }))).toMatch(/failed/)
  expect(await reason(repository(), { PATH: scratch() })).toMatch(/not installed/)
})

it.skipIf(process.platform === 'win32')('times out when git hangs', async () => {
  const dir = repository()
  const bin = scratch({ git: `#!${process.execPath}\nsetInterval(() => {}, 1000)` })
  chmodSync(join(bin, 'git'), 0o755)
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  const tier = gitTier(dir, { PATH: bin })
  vi.runAllTimers()
  expect((await tier).reason).toContain('took over 5000 ms')
})

it.each([
  ['core.fsmonitor', false],
  ['filter.a=b.clean', false],
  ['filter.a=b.process', false],
  ['filter.a=b.clean', true],
])(
  "does not run a repository's %s program or write its index (worktree: %s)",
  async (key, isWorktree) => {
    const main = repository({ file: 'text', '.gitattributes': 'file filter=a=b' })
    const dir = isWorktree ? join(scratch(), 'tree') : main
    if (isWorktree) git(main, 'worktree', 'add', dir)
    const mark = join(scratch(), 'ran')
    git(main, 'config', key, `touch '${mark}'; false`)
    utimesSync(join(dir, 'file'), 1, 1)
    const index = readFileSync(join(main, '.git/index'))
    expect(await read(dir)).toMatchObject({ dirty: false })
    expect(existsSync(mark)).toBe(false)
    expect(readFileSync(join(main, '.git/index'))).toEqual(index)
    await Promise.resolve()
      .then(() => git(dir, 'status'))
      .catch(() => {})
    expect(existsSync(mark), 'a plain git status runs it').toBe(true)
  },
)
