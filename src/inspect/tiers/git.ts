import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { type Environment, findUp } from '../../files/folders.ts'
import { readFileWithin } from '../../files/read.ts'
import { errorCode } from '../../problems/cause.ts'
import { type Git, resolved, type Tier, unavailable } from '../snapshot.ts'

const STATUS = [
  'status',
  '--porcelain=v2',
  '--branch',
  '--no-ahead-behind',
  '--no-renames',
  '--ignore-submodules=dirty',
]
const GIT_MS = 5000

/**
 * In the usual repository git is started before this returns, so that it works while the caller
 * does.
 */
export async function gitTier(folder: string, env: Environment): Promise<Tier<Git>> {
  const dotGit = findUp('.git', folder)
  if (!dotGit) return unavailable('not in a git repository')
  const root = dirname(dotGit)
  try {
    // A repository's own config can name programs for `git status` to run: a file monitor, and
    // filters.
    const filters = mayDefineFilters(dotGit) ? await ownFilterKeys(root, env) : []
    const text = await git(root, STATUS, env, ['core.fsmonitor', ...filters])
    const header = (name: string, none: string): string | undefined =>
      [new RegExp(`^# branch\\.${name} (.+)`, 'm').exec(text)?.[1]].find((value) => value !== none)
    const value = {
      branch: header('head', '(detached)'),
      commit: header('oid', '(initial)'),
      dirty: /^[^#\n]/m.test(text),
    }
    return resolved({ command: `git ${STATUS.join(' ')}` }, value)
  } catch (error) {
    return unavailable(
      errorCode(error) === 'ENOENT'
        ? 'git is not installed'
        : `"git status" failed, or took over ${GIT_MS} ms`,
    )
  }
}

/**
 * A look at the usual file saves a second git. A worktree or a submodule keeps its config
 * elsewhere.
 */
function mayDefineFilters(dotGit: string): boolean {
  const read = readFileWithin(join(dotGit, 'config'), 1 << 20)
  return (
    !('bytes' in read) ||
    /filter|include|worktreeconfig/i.test(String(read.bytes)) ||
    existsSync(join(dotGit, 'commondir'))
  )
}

/** The user's own filters, such as Git LFS, stay on. */
async function ownFilterKeys(root: string, env: Environment): Promise<string[]> {
  const listed = await git(root, ['config', '--list', '--show-scope', '--name-only'], env, [])
  return Array.from(
    listed.matchAll(/(?<=^|\n)(?:local|worktree)\t(filter\.[^\n]*)/g),
    (match) => match[1]!,
  )
}

/** The `blanked` settings go by variable, since `-c` would split a key that holds "=". */
function git(
  root: string,
  args: readonly string[],
  env: Environment,
  blanked: readonly string[],
): Promise<string> {
  const first = Number(env.GIT_CONFIG_COUNT) || 0
  const settings = blanked.flatMap((key, at) => [
    [`GIT_CONFIG_KEY_${first + at}`, key],
    [`GIT_CONFIG_VALUE_${first + at}`, ''],
  ])
  const quiet = {
    GIT_OPTIONAL_LOCKS: '0',
    GIT_NO_LAZY_FETCH: '1',
    GIT_CONFIG_COUNT: String(first + blanked.length),
  }
  const options = { env: { ...env, ...quiet, ...Object.fromEntries(settings) }, windowsHide: true }
  return new Promise((resolve, reject) => {
    // Not `execFile`, whose two further pipes take milliseconds to open and close.
    const child = process
      .getBuiltinModule('node:child_process')
      .spawn('git', ['-C', root, ...args], { ...options, stdio: ['ignore', 'pipe', 'ignore'] })
    // The `timeout` of `spawn` would keep the process alive when git is not installed.
    const timer = setTimeout(() => {
      child.kill()
      child.stdout.destroy()
    }, GIT_MS)
    const chunks: Buffer[] = []
    child.on('error', reject).on('close', (status) => {
      clearTimeout(timer)
      if (status === 0) resolve(String(Buffer.concat(chunks)))
      else reject(new Error(`git ended with status ${status}`))
    })
    child.stdout.on('data', (chunk: Buffer) => chunks.push(chunk))
  })
}
