// A mode need not have files. But a file that was meant for it and is not read stops the start.

import { readdirSync } from 'node:fs'
import { basename, dirname, join, parse } from 'node:path'
import { attempt } from '../../report/cause.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { nearest } from '../../report/suggest.ts'

const SAME_MODES = [
  ['dev', 'development'],
  ['test', 'testing'],
  ['stage', 'staging'],
  ['prod', 'production'],
]
/** Words of a file's name that are no part of a mode. Notepad adds `.txt`. */
const FILLERS = ['env', 'local', 'patch', 'yml', 'yaml', 'json', 'txt']

export interface ModeSearch {
  config: string
  /** Where the project's `.env` files are looked for. */
  envFolders: readonly string[]
  /** Whether a file is read all the same, or would not be under any name. */
  isExcused: (file: string, kind: Kind['kind']) => boolean
}

/** The `.env` files of a mode, or its patch files. */
interface Kind {
  kind: 'env' | 'patch'
  files: string[]
  /** The names that are read. The first is the one to suggest. */
  names: string[]
  /** The mode that a file of this kind seems to be for. */
  modeOf: (words: string[]) => string | undefined
}

export function misnamedModeFiles(mode: string, search: ModeSearch): Problem[] {
  const kinds = [envKind(mode, search.envFolders), patchKind(mode, search.config)]
  const lacking = kinds.filter(
    ({ files, names }) => !files.some((f) => names.includes(basename(f))),
  )
  const own = withoutFillers(wordsOf(mode))
  const spellings = SAME_MODES.find((same) => same.includes(own)) ?? [own]
  // A mode that has one of its files is no typo, so `eu1` is then not taken for `eu2`.
  const mayBeTypo = lacking.length === kinds.length
  const isNear = (other: string | undefined): boolean =>
    !!other && (spellings.includes(other) || (mayBeTypo && nearest(own, [other]) !== undefined))

  return lacking.flatMap(({ kind, files, names, modeOf }) => {
    const modeOfFile = (file: string): string | undefined => modeOf(wordsOf(basename(file)))
    const file = files.find((one) => isNear(modeOfFile(one)) && !search.isExcused(one, kind))
    if (file === undefined) return []
    const other = modeOfFile(file)
    const orMeant = other === own ? '' : `, or did you mean the mode "${other}"?`
    const orEmpty = spellings.includes(other!) ? '' : ` If neither, create an empty ${names[0]}`
    return problem('mode-unknown', {
      message: `this file is not read in the mode "${mode}"`,
      hint: `name it ${names[0]}${orMeant}${orEmpty}`,
      position: { file },
    })
  })
}

function envKind(mode: string, folders: readonly string[]): Kind {
  return {
    kind: 'env',
    files: folders.flatMap(filesIn),
    names: [`.env.${mode}`, `.env.${mode}.local`],
    modeOf: (words) => (words.includes('env') ? withoutFillers(words) : undefined),
  }
}

function patchKind(mode: string, config: string): Kind {
  const stem = parse(config).name
  const stemWords = wordsOf(stem)
  return {
    kind: 'patch',
    files: filesIn(dirname(config)),
    names: ['yml', 'yaml', 'json'].map((ending) => `${stem}.${mode}.patch.${ending}`),
    modeOf(words) {
      const hasStem = stemWords.every((word) => words.includes(word))
      const isData = words.some((word) => /^(?:ya?ml|json)$/.test(word))
      const isPatch = words.includes('patch')
      // With another stem, it is the patch of another config.
      const rest = withoutFillers(words.filter((word) => !hasStem || !stemWords.includes(word)))
      return (hasStem && (isData || isPatch)) || (isData && isPatch) ? rest : undefined
    },
  }
}

function filesIn(folder: string): string[] {
  const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []
  return entries.filter((entry) => !entry.isDirectory()).map(({ name }) => join(folder, name))
}

function wordsOf(name: string): string[] {
  return name
    .toLowerCase()
    .split(/[\s._-]+/)
    .filter(Boolean)
}

function withoutFillers(words: readonly string[]): string {
  return words.filter((word) => !FILLERS.includes(word)).join('-')
}
