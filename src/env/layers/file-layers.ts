// Finds the `.env` files of the user and of the project, and reads each as a layer.

import { basename, dirname, join } from 'node:path'
import type { ConfigFacts } from '../../config/facts.ts'
import { displayPath } from '../../report/line.ts'
import type { Problem } from '../../report/problem.ts'
import { type Environment, exists, foldersUpFrom, userConfigFolder } from '../../system/folders.ts'
import { type FileRead, isPipe, toText } from '../../system/read.ts'
import { readDotenv, readEnvFile } from '../dotenv/parse.ts'
import { ENV_PLUGIN } from '../state.ts'
import { type EnvLayer, recordOf } from './layers.ts'
import { misnamedModeFiles } from './misnamed-mode.ts'

export interface FileLayers {
  /** Lowest first. */
  layers: EnvLayer[]
  /** Every file that was read, or would be if it existed. */
  candidates: string[]
  /** One of the files was a named pipe, which gives its text only once. */
  hasPipe?: boolean
  /** Where to set a variable, if a project's `.env` is not the usual place. It follows "set it". */
  whereToSet?: string
  problems: Problem[]
}

export interface FileOptions {
  /** The bin's name. */
  name: string
  projectEnv?: boolean
  /** The config ships with the bin, so its user may have no project. */
  isBuiltIn?: boolean
  /** More project files, below the usual ones. */
  alsoRead?: readonly string[]
  readFile?: (file: string) => FileRead
}

interface Search extends FileOptions {
  cwd: string
  config: string
  mode: string | undefined
  /** The variables from the shell and the command line. */
  given: Environment
  configFacts: () => ConfigFacts
}

export const NO_FILES: FileLayers = {
  layers: [],
  candidates: [],
  problems: [],
  whereToSet: 'in the environment',
}

export function readFileLayers(search: Search): FileLayers {
  const { config, mode, given, projectEnv = true, alsoRead = [], configFacts } = search
  const read = readingOnce(search.readFile)
  // True for a file that cannot be read too, so that it is reported.
  const isThere = (file: string): boolean => Reflect.get(read(file), 'failure') !== 'missing'

  const userFolder = userConfigFolder(given)
  const userFiles = userFolder ? [join(userFolder, search.name, '.env')] : []
  const folders = projectEnv ? foldersToSearch(search.cwd) : []
  const inFolders = folders.map((folder) => [...envFiles(folder), ...modeFiles(folder, mode)])
  const nearest = folders.find((_, index) => inFolders[index]!.some(isThere))
  const general = [...userFiles, ...alsoRead, ...(nearest ? envFiles(nearest) : [])]
  const ofMode = nearest ? modeFiles(nearest, mode) : []

  // plugin-env lays `.env.$NODE_ENV` over `.env` and expands `$NAME`, but sets only what is unset.
  // So if the config mounts it, read its files as it does, or our values would override its own.
  const ofNodeEnv = modeFiles(dirname(config), given.NODE_ENV ?? 'development')
  const followsPlugin =
    projectEnv &&
    (ofNodeEnv.some(isThere) || [...general, ...ofMode].map(read).some(hasBareReference)) &&
    configFacts().plugins.includes(ENV_PLUGIN)
  const ofPlugin = followsPlugin ? [...envFiles(dirname(config)), ...ofNodeEnv] : []

  // Lowest first. A file that is listed twice takes the higher place.
  const files = [...general, ...ofPlugin, ...ofMode].filter(
    (file, index, all) => all.lastIndexOf(file) === index && isThere(file),
  )
  const problems: Problem[] = []
  const layers = files.map((file) => {
    const parsed = readDotenv(file, read(file), ofPlugin.includes(file))
    for (const found of parsed.problems) problems.push(found)
    const name = userFiles.includes(file) ? 'user' : 'project'
    return { name, file, values: recordOf(parsed.assignments) }
  })
  const isExcused = (file: string): boolean =>
    /\.(?:ya?ml|json|patch)/i.test(basename(file))
      ? configFacts().files.includes(file)
      : files.includes(file) || !isThere(file)
  if (mode !== undefined) problems.push(...misnamedModeFiles(mode, config, folders, isExcused))

  const hasProject = projectEnv && !search.isBuiltIn
  const places = hasProject ? undefined : [...userFiles.map(displayPath), 'the environment']
  return {
    layers,
    candidates: [...new Set([...userFiles, ...alsoRead, ...inFolders.flat(), ...ofPlugin])],
    hasPipe: files.map(read).some(isPipe),
    whereToSet: places && `in ${places.join(' or in ')}`,
    problems,
  }
}

function envFiles(folder: string, name = '.env'): string[] {
  return [join(folder, name), join(folder, `${name}.local`)]
}

function modeFiles(folder: string, mode: string | undefined): string[] {
  return mode === undefined ? [] : envFiles(folder, `.env.${mode}`)
}

function hasBareReference(read: FileRead): boolean {
  return 'bytes' in read && /\$[a-z_]/i.test(toText(read.bytes))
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
