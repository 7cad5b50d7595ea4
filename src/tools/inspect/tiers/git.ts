import { dirname, join } from 'node:path'
import { errorCode } from '../../../report/cause.ts'
import { type Environment, exists, findUp } from '../../../system/folders.ts'
import { readFileWithin } from '../../../system/read.ts'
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
    if (!filters.every(fitsFlag) && !(await canBlankByVariable(filters, root, env)))
      return unavailable('the repository has a filter that this git cannot turn off')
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
    exists(join(dotGit, 'commondir'))
  )
}

/** The user's own filters, such as Git LFS, stay on. Before 2.26 git cannot say which those are. */
async function ownFilterKeys(root: string, env: Environment): Promise<string[]> {
  const list = ['config', '--list', '--name-only']
  const listed = await git(root, [...list, '--show-scope'], env, []).catch(() =>
    git(root, list, env, []),
  )
  return Array.from(
    listed.matchAll(/(?<=^|\n)(?:(?:local|worktree)\t)?(filter\.[^\n]*)/g),
    (match) => match[1]!,
  )
}

/** `-c` splits at the first "=", and a key that is not UTF-8 cannot be passed at all. */
function fitsFlag(key: string): boolean {
  return !/[=\ufffd]/.test(key)
}

/** Before 2.31 git ignores `GIT_CONFIG_COUNT`. */
async function canBlankByVariable(
  keys: readonly string[],
  root: string,
  env: Environment,
): Promise<boolean> {
  if (keys.some((key) => key.includes('\ufffd'))) return false
  const [major, minor] = (await git(root, ['version'], env, [])).split(/\D+/).slice(1).map(Number)
  return major! * 1000 + minor! >= 2031
}

/** The `blanked` settings go by flag, which every git knows, or else by variable. */
function git(
  root: string,
  args: readonly string[],
  env: Environment,
  blanked: readonly string[],
): Promise<string> {
  const first = Number(env.GIT_CONFIG_COUNT) || 0
  const flags = blanked.filter(fitsFlag).flatMap((key) => ['-c', `${key}=`])
  const others = blanked.filter((key) => !fitsFlag(key))
  const settings = others.flatMap((key, at) => [
    [`GIT_CONFIG_KEY_${first + at}`, key],
    [`GIT_CONFIG_VALUE_${first + at}`, ''],
  ])
  const quiet = {
    GIT_OPTIONAL_LOCKS: '0',
    GIT_NO_LAZY_FETCH: '1',
    // An older git fetches a partial clone's missing objects, with the repository's ssh command.
    GIT_ALLOW_PROTOCOL: '',
    // It would have `git config` list another file than `git status` reads.
    GIT_CONFIG: undefined,
    GIT_CONFIG_COUNT: String(first + others.length),
  }
  const options = { env: { ...env, ...quiet, ...Object.fromEntries(settings) }, windowsHide: true }
  return new Promise((resolve, reject) => {
    // Not `execFile`, whose two further pipes take milliseconds to open and close.
    const child = process
      .getBuiltinModule('node:child_process')
      .spawn('git', ['-C', root, ...flags, ...args], {
        ...options,
        stdio: ['ignore', 'pipe', 'ignore'],
      })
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
