// A mode need not have files. But a file that was meant for it, and is not read, stops the start.

import { readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import { attempt } from '../../report/cause.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { nearest } from '../../report/suggest.ts'

/** Words of a file's name that are no part of a mode. Notepad adds `.txt`. */
const FILLERS = ['env', 'local', 'patch', 'yml', 'yaml', 'json', 'txt']
/** These are often shortened. Any other prefix may be a mode of its own, as `test` is of `testnet`. */
const USUAL_MODES = ['development', 'testing', 'integration', 'acceptance', 'staging', 'production']

/**
 * Looks in `folders` for a file of the mode under none of the `names` that are read, such as
 * `.env.prod`. `isCandidate` picks the files of that kind, and `stem` is no part of their mode.
 */
export function misnamedModeFile(
  mode: string,
  { folders, names, stem = '' }: { folders: readonly string[]; names: string[]; stem?: string },
  isCandidate: (file: string) => boolean,
): Problem[] {
  const files = folders.flatMap((folder) =>
    (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [])
      .filter((entry) => !entry.isDirectory())
      .map(({ name }) => join(folder, name)),
  )
  if (files.some((file) => names.includes(basename(file)))) return []
  const own = modeIn(mode)
  const modeOf = (file: string): string => modeIn(basename(file), stem)
  const find = (matches: (other: string) => unknown): string | undefined =>
    files.find((file) => modeOf(file) && matches(modeOf(file)) && isCandidate(file))
  const same = find((other) => inFull(other) === inFull(own))
  // Modes such as `eu1` and `eu2` are alike too, so likeness only warns.
  const isLonger = (other: string): boolean => other.startsWith(mode) && !other.includes('-')
  const file = same ?? find((other) => nearest(own, [other]) ?? isLonger(other))
  if (file === undefined) return []
  const orMeant = modeOf(file) === own ? '' : `, or did you mean the mode "${modeOf(file)}"?`
  const message = `this file is not read in the mode "${mode}"`
  const hint = `name it ${names[0]}${orMeant}`
  const severity = same ? 'error' : 'warning'
  return [problem('mode-unknown', { severity, message, hint, position: { file } })]
}

/** `cordis.EU_west.patch.yml` gives `eu-west`. */
function modeIn(name: string, stem = ''): string {
  const wordsOf = (text: string): string[] => text.toLowerCase().match(/[^\s._-]+/g) ?? []
  const others = [...FILLERS, ...wordsOf(stem)]
  return wordsOf(name)
    .filter((word) => !others.includes(word))
    .join('-')
}

function inFull(mode: string): string {
  const start = mode === 'stage' ? 'stag' : mode
  return USUAL_MODES.find((usual) => start.length > 2 && usual.startsWith(start)) ?? mode
}
