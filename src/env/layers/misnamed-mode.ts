// A mode need not have files. But a file that was meant for it, and is not read, stops the start.

import { readdirSync } from 'node:fs'
import { basename, join, parse } from 'node:path'
import { attempt } from '../../report/cause.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { nearest } from '../../report/suggest.ts'

/** Words of a file's name that are no part of a mode. Notepad adds `.txt`. */
const FILLERS = ['env', 'local', 'patch', 'yml', 'yaml', 'json', 'txt']
/** These are often shortened. Another prefix may be a mode of its own, as `test` beside `testnet`. */
const USUAL_MODES = ['development', 'testing', 'integration', 'acceptance', 'staging', 'production']

/** `isExcused` says that a file is read all the same, or would not be under any name. */
export function misnamedModeFiles(
  mode: string,
  config: string,
  envFolders: readonly string[],
  isExcused: (file: string) => boolean,
): Problem[] {
  const { dir, name: stem } = parse(config)
  const envNames = [`.env.${mode}`, `.env.${mode}.local`]
  const patchNames = ['yml', 'yaml', 'json'].map((ending) => `${stem}.${mode}.patch.${ending}`)
  const isPatch = (name: string): boolean =>
    wordsOf(stem).every((word) => wordsOf(name).includes(word))
      ? /\.(?:ya?ml|json|patch)/i.test(name)
      : /patch.*\.(?:ya?ml|json)/i.test(name)
  const lacking = [
    { names: envNames, files: filesIn(envFolders, (name) => wordsOf(name).includes('env')) },
    { names: patchNames, files: filesIn([dir], isPatch), stem },
  ].filter(({ names, files }) => !files.some((file) => names.includes(basename(file))))

  const own = modeIn(mode)
  return lacking.flatMap(({ names, files, stem }) => {
    const modeOf = (file: string): string => modeIn(basename(file), stem)
    const find = (matches: (other: string) => unknown): string | undefined =>
      files.find((file) => modeOf(file) && matches(modeOf(file)) && !isExcused(file))
    const same = find((other) => inFull(other) === inFull(own))
    // Likeness only warns, as `eu1` is like `eu2`. A mode that has one of its files is no typo.
    const file = same ?? find((other) => lacking.length > 1 && isLike(mode, other))
    if (file === undefined) return []
    const orMeant = modeOf(file) === own ? '' : `, or did you mean the mode "${modeOf(file)}"?`
    const message = `this file is not read in the mode "${mode}"`
    const details = { message, hint: `name it ${names[0]}${orMeant}`, position: { file } }
    return problem('mode-unknown', { ...details, severity: same ? 'error' : 'warning' })
  })
}

function filesIn(folders: readonly string[], matches: (name: string) => boolean): string[] {
  return folders.flatMap((folder) =>
    (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [])
      .filter((entry) => !entry.isDirectory() && matches(entry.name))
      .map(({ name }) => join(folder, name)),
  )
}

function wordsOf(name: string): string[] {
  return name.toLowerCase().match(/[^\s._-]+/g) ?? []
}

/** `cordis.EU_west.patch.yml` gives `eu-west`. */
function modeIn(name: string, stem = ''): string {
  const isOfMode = (word: string): boolean =>
    !FILLERS.includes(word) && !wordsOf(stem).includes(word)
  return wordsOf(name).filter(isOfMode).join('-')
}

function isLike(mode: string, other: string): boolean {
  return nearest(mode, [other]) !== undefined || (other.startsWith(mode) && !other.includes('-'))
}

function inFull(mode: string): string {
  const start = mode === 'stage' ? 'stag' : mode
  return USUAL_MODES.find((usual) => start.length > 2 && usual.startsWith(start)) ?? mode
}
