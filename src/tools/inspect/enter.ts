// Prints the project's variables as a script for a shell, and a banner beside it.

import { basename, dirname } from 'node:path'
import { createApp } from '../../app/app.ts'
import { usageError } from '../../app/arguments.ts'
import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import { originPosition } from '../../env/layers/layers.ts'
import type { Settings } from '../../env/settings.ts'
import { describeCause } from '../../report/cause.ts'
import { count, listSome } from '../../report/line.ts'
import { isFatal, problem, type Problem } from '../../report/problem.ts'
import type { Environment } from '../../system/folders.ts'
import { shortFingerprint } from '../../system/hash.ts'
import { cacheFile } from './cache.ts'
import { printTable, toned } from './output.ts'
import { findInFiles, type Findings, snapshotOf } from './resolve.ts'
import { isExportable } from './shell-names.ts'
import type { Snapshot } from './snapshot.ts'
import { countProblems, overviewRows } from './status.ts'
import { leaseFolder } from './tiers/app.ts'

const FORMAT_VERSION = '1'
const OUR_NAMES = ['CORDIS_ROOT', 'CORDIS_URL', 'CORDIS_ENTERED']

/** The names must be exportable. The values may be any text. */
const POSIX = {
  unset: (name: string): string => `unset ${name}`,
  set: (name: string, value: string): string => `export ${name}=${posixQuote(value)}`,
}
const FISH: typeof POSIX = {
  unset: (name) => `set -e -g ${name}`,
  set: (name, value) => `set -gx ${name} '${value.replace(/['\\]/g, '\\$&')}'`,
}

/** A broken project must not break the shell, so it gets one line and status 0. */
export async function run(invocation: Invocation): Promise<number> {
  const { name, args, exit } = invocation
  if (!args.flags.shell)
    throw usageError(name, '--shell is needed', 'give one of bash, zsh, fish, direnv')
  await enter(invocation).catch((cause: unknown) => {
    const message = `the project could not be read: ${describeCause(cause)}`
    exit.reporter.problems([problem('inspect-failed', { message })])
  })
  return STATUS.done
}

async function enter({ args, app: given, proc, exit }: Invocation): Promise<void> {
  // Read the project as if an earlier `enter` had never run in this shell.
  const launch = { ...given.launch }
  const earlier = earlierExports(launch)
  for (const name of earlier) delete launch[name]
  const app = createApp({ ...given, launch })
  let found!: ReturnType<typeof findInFiles>
  const snapshot = await snapshotOf(app, () => (found = findInFiles(app)))
  const { files, stateDir, settings } = found.env
  const { exports, skipped } = exportsOf(found, snapshot)

  const shell = args.flags.shell === 'fish' ? FISH : POSIX
  const lines = [
    ...earlier.filter((name) => !exports.has(name)).map(shell.unset),
    ...[...exports].map(([name, value]) => shell.set(name, value)),
  ]
  if (args.flags.shell === 'direnv') {
    const configFiles = snapshot.config.value?.files ?? [app.config]
    const state = [cacheFile(stateDir, 'declarations'), leaseFolder(stateDir)]
    for (const file of [...files, ...configFiles, ...app.declarationFiles, ...state])
      lines.push(`watch_file ${posixQuote(file)}`)
  }
  proc.stdout.write(lines.map((line) => `${line};\n`).join(''))

  const [fatal, ...more] = snapshot.problems.filter(isFatal)
  if (fatal) {
    const hint = more.length > 0 ? `"${app.name} check" lists ${more.length} more` : fatal.hint
    exit.reporter.problems([{ ...fatal, hint }])
  } else {
    printBanner(proc.stderr, snapshot, settings.banner)
    exit.reporter.problems(skipped)
  }
}

/** What to export, and a warning for the variables that are left out. */
function exportsOf(
  { env, unknownValues }: Findings,
  { project, app }: Snapshot,
): { exports: Map<string, string>; skipped: Problem[] } {
  const exports = new Map<string, string>()
  const unsafe: string[] = []
  const unknown: string[] = []
  for (const [name, { origin, value }] of Object.entries(env.variables)) {
    // The user's own file is meant for the bin, and not for everything that the shell starts.
    if (!['project', 'override'].includes(origin.layer) || OUR_NAMES.includes(name)) continue
    if (!isExportable(name)) unsafe.push(name)
    else if (unknownValues?.has(name)) unknown.push(name)
    else exports.set(name, value)
  }
  // In a file a relative path starts from that file. In a shell it would move with the folder.
  if (exports.get('CORDIS_STATE_DIR')) exports.set('CORDIS_STATE_DIR', dirname(env.stateDir))
  exports.set('CORDIS_ROOT', project.value!.root)
  if (app.value) exports.set('CORDIS_URL', app.value.url)
  const marks = [...exports].map(([name, value]) => markOf(name, value))
  exports.set('CORDIS_ENTERED', [FORMAT_VERSION, ...marks].join(','))

  const skip = (names: string[], why: string): Problem[] => {
    if (names.length === 0) return []
    const position = originPosition(env.variables[names[0]!]!.origin)
    const message = `not exported, ${why}: ${listSome(names)}`
    return [problem('enter-not-exported', { message, position })]
  }
  const skipped = [
    ...skip(unsafe, 'because it is not safe to export that name'),
    ...skip(unknown, 'as the value may need a declared default or a checksum'),
  ]
  return { exports, skipped }
}

/** The variables that an earlier `enter` exported, and that the user has not changed since. */
function earlierExports(launch: Environment): string[] {
  const [version, ...marks] = launch.CORDIS_ENTERED?.split(',') ?? []
  if (version !== FORMAT_VERSION) return []
  return marks
    .map((mark) => mark.split(':', 1)[0]!)
    .filter((name) => isExportable(name) && Object.hasOwn(launch, name))
    .filter((name) => marks.includes(markOf(name, launch[name]!)))
}

/** The hash is very short, since a long one would let a weak password be guessed. */
function markOf(name: string, value: string): string {
  return `${name}:${shortFingerprint(value).slice(-3)}`
}

/** Never two quotes in a row, which zsh with RC_QUOTES would read as one. */
function posixQuote(text: string): string {
  const runs = text.split("'").map((run) => run && `'${run}'`)
  return runs.join("\\'") || "''"
}

function printBanner(
  stream: NodeJS.WriteStream,
  snapshot: Snapshot,
  wanted: Settings['banner'],
): void {
  const isCi = !/^(?:|0|false)$/i.test(process.env.CI ?? '')
  if (wanted === 'off' || isCi) return
  if (wanted === 'full' || (wanted === 'auto' && stream.isTTY))
    return printTable(stream, overviewRows(snapshot))
  const { project, git, config, lastBoot, app, problems } = snapshot
  const { name, version, root } = project.value!
  const title = [name?.value ?? basename(root), version?.value].filter(Boolean).join(' ')
  const facts = [
    git.value?.branch && git.value.branch + (git.value.dirty ? ' (dirty)' : ''),
    config.value && count(config.value.entries.length, 'entry', 'entries'),
    lastBoot.value?.ok === false && 'the last start failed',
    app.value && `${app.value.state} at ${app.value.url}`,
    ...countProblems(problems),
  ]
  printTable(stream, [[toned('bold', title), facts.filter(Boolean).join(', ')]])
}
