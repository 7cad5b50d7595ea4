// Finds the `.env` files of the user and of the project, and reads each as a layer.

import { basename, dirname, join } from 'node:path'
import type { ConfigFacts } from '../../config/facts.ts'
import { type Environment, exists, foldersUpFrom, userConfigFolder } from '../../system/folders.ts'
import { type FileRead, isPipe } from '../../system/read.ts'
import { type DotenvProblem, readDotenv, readEnvFile } from '../dotenv/parse.ts'
import { ENV_PLUGIN } from '../state.ts'
import { type EnvLayer, recordOf } from './layers.ts'
import { misnamedModeFiles } from './misnamed-mode.ts'

export interface FileLayers {
  /** Lowest first. */
  layers: EnvLayer[]
  /** Every file that was read, or would be if it existed. */
  candidates: string[]
  userFile?: string
  /** Where the project's files were looked for. */
  folders: string[]
  /** One of the files was a named pipe, which gives its text only once. */
  hasPipe: boolean
  problems: DotenvProblem[]
}

interface Search {
  /** The bin's name. */
  name: string
  cwd: string
  config: string
  mode: string | undefined
  /** The variables from the shell and the command line. */
  given: Environment
  projectEnv?: boolean
  /** More project files, below the usual ones. */
  alsoRead?: readonly string[]
  /** It is asked for the same file more than once. */
  readFile: (file: string) => FileRead
  configFacts: () => ConfigFacts
}

export const NO_FILES: FileLayers = {
  layers: [],
  candidates: [],
  folders: [],
  hasPipe: false,
  problems: [],
}

export function readFileLayers(search: Search): FileLayers {
  const usual = readFiles(search)
  const files = search.projectEnv === false ? usual : withPluginFiles(usual, search)
  if (search.mode === undefined) return files
  const isExcused = (file: string): boolean =>
    /\.(?:ya?ml|json|patch)/i.test(basename(file))
      ? search.configFacts().files.includes(file)
      : files.layers.some((layer) => layer.file === file) || !isThere(file, search)
  files.problems.push(...misnamedModeFiles(search.mode, search.config, files.folders, isExcused))
  return files
}

/**
 * plugin-env lays `.env.$NODE_ENV` over `.env` and expands `$NAME`, but sets only what is unset.
 * So if the config mounts it, read its files as it does, or our values would override its own.
 */
function withPluginFiles(usual: FileLayers, search: Search): FileLayers {
  const folder = dirname(search.config)
  const ofNodeEnv = modeFilesIn(folder, search.given.NODE_ENV ?? 'development')
  const wouldDiffer =
    ofNodeEnv.some((file) => isThere(file, search)) ||
    usual.layers.some(({ values }) =>
      Object.values(values).some(({ template = '' }) => /\$\w/.test(template)),
    )
  if (!wouldDiffer || !search.configFacts().plugins.includes(ENV_PLUGIN)) return usual
  return readFiles(search, [...generalFilesIn(folder), ...ofNodeEnv])
}

function readFiles(search: Search, pluginFiles: readonly string[] = []): FileLayers {
  const { mode, readFile, alsoRead = [] } = search
  const userFolder = userConfigFolder(search.given)
  const userFiles = userFolder ? [join(userFolder, search.name, '.env')] : []
  const folders = search.projectEnv === false ? [] : foldersToSearch(search.cwd)
  const filesIn = (folder: string): string[] => [
    ...generalFilesIn(folder),
    ...modeFilesIn(folder, mode),
  ]
  const nearest = folders.find((folder) => filesIn(folder).some((file) => isThere(file, search)))
  const projectFiles = nearest
    ? [...generalFilesIn(nearest), ...pluginFiles, ...modeFilesIn(nearest, mode)]
    : pluginFiles
  // Lowest first. A file that is listed twice takes the higher place.
  const files = [...userFiles, ...alsoRead, ...projectFiles].filter(
    (file, index, all) => all.lastIndexOf(file) === index && isThere(file, search),
  )

  const parsed = files.map((file) => readDotenv(file, readFile(file), pluginFiles.includes(file)))
  return {
    layers: files.map((file, index) => ({
      name: userFiles.includes(file) ? 'user' : 'project',
      file,
      values: recordOf(parsed[index]!.assignments),
    })),
    candidates: [
      ...new Set([...userFiles, ...alsoRead, ...folders.flatMap(filesIn), ...pluginFiles]),
    ],
    userFile: userFiles[0],
    folders,
    hasPipe: files.some((file) => isPipe(readFile(file))),
    problems: parsed.flatMap(({ problems }) => problems),
  }
}

function generalFilesIn(folder: string): string[] {
  return [join(folder, '.env'), join(folder, '.env.local')]
}

function modeFilesIn(folder: string, mode: string | undefined): string[] {
  if (mode === undefined) return []
  return [join(folder, `.env.${mode}`), join(folder, `.env.${mode}.local`)]
}

/** True for a file that cannot be read too, so that it is reported. */
function isThere(file: string, { readFile }: Search): boolean {
  const read = readFile(file)
  return 'bytes' in read || read.failure !== 'missing'
}

/** A reader to which every file is missing. */
export function readNoFile(): FileRead {
  return { failure: 'missing', reason: 'is not read' }
}

/** A reader that keeps what it has read, since a pipe can be read only once. */
export function readingOnce(readFile = readEnvFile): (file: string) => FileRead {
  const reads = new Map<string, FileRead>()
  return (file) => {
    if (!reads.has(file)) reads.set(file, readFile(file))
    return reads.get(file)!
  }
}

/** From `cwd` up to the repository's root, or else to the nearest package, or else only `cwd`. */
function foldersToSearch(cwd: string): string[] {
  const folders = foldersUpFrom(cwd)
  for (const marker of ['.git', 'package.json']) {
    const last = folders.findIndex((folder) => exists(join(folder, marker)))
    if (last >= 0) return folders.slice(0, last + 1)
  }
  return [cwd]
}
