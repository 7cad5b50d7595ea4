import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { errorCode } from '../../../report/cause.ts'
import { type Environment, exists, findUp } from '../../../system/folders.ts'
import { readFileWithin } from '../../../system/read.ts'
import { type Git, resolved, type Tier, unavailable } from '../snapshot.ts'

const STATUS =
  'status --porcelain=v2 --branch --no-ahead-behind --no-renames --ignore-submodules=dirty'
const GIT_MS = 5000
/** With these, git writes no index and uses no network. */
const READ_ONLY = {
  GIT_OPTIONAL_LOCKS: '0',
  GIT_NO_LAZY_FETCH: '1',
  // An older git fetches a partial clone's missing objects, with the repository's ssh command.
  GIT_ALLOW_PROTOCOL: '',
  // It would have `git config` list another file than `git status` reads.
  GIT_CONFIG: undefined,
}

/** git is usually started before this returns, so that it works while the caller does. */
export async function gitTier(folder: string, env: Environment): Promise<Tier<Git>> {
  const dotGit = findUp('.git', folder)
  if (!dotGit) return unavailable('not in a git repository')
  const root = dirname(dotGit)
  try {
    // A repository's config can name programs for `git status` to run: a file monitor, and filters.
    const filters = mayDefineFilters(dotGit) ? await repositoryFilterKeys(root, env) : []
    // `-c` splits at the first "=", and a key that is not UTF-8 cannot be passed at all.
    if (filters.some((key) => /[=\ufffd]/.test(key)))
      return unavailable('the repository has a filter that we cannot turn off')
    const turnOff = ['core.fsmonitor', ...filters].flatMap((key) => ['-c', `${key}=`])
    const text = await git(root, [...turnOff, ...STATUS.split(' ')], env)
    const value = {
      branch: /^# branch\.head (?!\(detached\)$)(.+)/m.exec(text)?.[1],
      commit: /^# branch\.oid (\w+)/m.exec(text)?.[1],
      dirty: /^[^#\n]/m.test(text),
    }
    return resolved({ command: `git ${STATUS}` }, value)
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return unavailable('git is not installed')
    return unavailable(`"git status" failed, or took over ${GIT_MS} ms`)
  }
}

/** Reading the usual file saves a second git. A worktree or a submodule has its config elsewhere. */
function mayDefineFilters(dotGit: string): boolean {
  const read = readFileWithin(join(dotGit, 'config'), 1 << 20)
  return (
    !('bytes' in read) ||
    /filter|include|worktreeconfig/i.test(String(read.bytes)) ||
    exists(join(dotGit, 'commondir'))
  )
}

/** The user's own filters, such as Git LFS, stay on. Before 2.26 git cannot say which those are. */
async function repositoryFilterKeys(root: string, env: Environment): Promise<string[]> {
  const list = ['config', '--list', '--name-only']
  const listed = await git(root, [...list, '--show-scope'], env).catch(() => git(root, list, env))
  const lines = listed.matchAll(/(?<=^|\n)(?:(?:local|worktree)\t)?(filter\.[^\n]*)/g)
  return Array.from(lines, ([, key]) => key!)
}

async function git(root: string, args: readonly string[], launch: Environment): Promise<string> {
  const run = promisify(process.getBuiltinModule('node:child_process').execFile)
  const env = { ...launch, ...READ_ONLY }
  const options = { env, timeout: GIT_MS, maxBuffer: Infinity, windowsHide: true }
  return (await run('git', ['-C', root, ...args], options)).stdout
}
