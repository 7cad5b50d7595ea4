import { execFileSync } from 'node:child_process'
import { appendFileSync, chmodSync, existsSync, readFileSync, rmSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { gitTier } from '../../../src/tools/inspect/tiers/git.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { scratch, writeFiles } from '../../support/scratch.ts'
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
  ['filter.a.clean', false],
  ['filter.a.process', false],
  ['filter.a.clean', true],
])(
  "does not run a repository's %s program or write its index (worktree: %s)",
  async (key, isWorktree) => {
    const main = repository({ file: 'text', '.gitattributes': 'file filter=a' })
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

it('does not run git status where the name of a filter is not UTF-8', async () => {
  const dir = repository()
  appendFileSync(
    join(dir, '.git/config'),
    Buffer.from('[filter "\xe9"]\nclean = false\n', 'latin1'),
  )
  expect((await gitTier(dir, process.env)).reason).toContain('cannot turn off')
})

describe.skipIf(process.platform === 'win32')('git 2.25', () => {
  /** The installed git, without what that version lacks. */
  function oldGit() {
    const real = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim()
    const bin = scratch({
      git: `#!/bin/sh
        unset GIT_NO_LAZY_FETCH
        case "$*" in
          *--show-scope*) exit 129;;
        esac
        exec '${real}' "$@"`,
    })
    chmodSync(join(bin, 'git'), 0o755)
    return { ...process.env, PATH: `${bin}:${process.env.PATH}` }
  }

  it.each([
    ['core.fsmonitor', 'a', 'resolved'],
    ['filter.a.clean', 'a', 'resolved'],
    ['filter.a.process', 'a', 'resolved'],
    ['filter.a=b.clean', 'a=b', 'unavailable'],
  ])("does not run a repository's %s program", async (key, filter, status) => {
    const dir = repository({ file: 'text', '.gitattributes': `file filter=${filter}` })
    const mark = join(scratch(), 'ran')
    git(dir, 'config', key, `touch '${mark}'; false`)
    utimesSync(join(dir, 'file'), 1, 1)
    expect(await gitTier(dir, oldGit())).toMatchObject({ status })
    expect(existsSync(mark)).toBe(false)
  })

  it("does not run a partial clone's program to fetch a missing object", async () => {
    const dir = repository()
    const mark = join(scratch(), 'ran')
    const tree = git(dir, 'rev-parse', 'HEAD^{tree}')
    rmSync(join(dir, '.git/objects', tree.slice(0, 2), tree.slice(2)))
    git(dir, 'config', 'remote.origin.url', scratch())
    git(dir, 'config', 'remote.origin.promisor', 'true')
    git(dir, 'config', 'remote.origin.uploadpack', `touch '${mark}'; false`)
    await gitTier(dir, oldGit())
    expect(existsSync(mark)).toBe(false)
  })
})
