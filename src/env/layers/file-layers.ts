// Finds the `.env` files of the user and of the project, and reads each as a layer.

import { join } from 'node:path'
import { problem } from '../../report/problem.ts'
import { type Environment, exists, foldersUpFrom, userConfigFolder } from '../../system/folders.ts'
import { type FileRead, isPipe } from '../../system/read.ts'
import { type Dotenv, type DotenvProblem, readDotenv, readEnvFile } from '../dotenv/parse.ts'
import type { SearchEnd } from '../passed-over.ts'
import { LAUNCH_ONLY } from '../settings.ts'
import { type EnvLayer, recordOf } from './layers.ts'

export interface FileOptions {
  readFile?: (file: string) => FileRead
  /** More project files, below the usual ones. */
  alsoRead?: readonly string[]
  projectEnv?: boolean
}

export interface FileLayers {
  /** Lowest first. */
  layers: EnvLayer[]
  /** Every file that was read, or would be if it existed. */
  candidates: string[]
  /** Where the project's files were looked for. */
  folders: string[]
  /** One was a named pipe, which gives its text only once. */
  hasPipe: boolean
  searchEnd: SearchEnd
  problems: DotenvProblem[]
}

export interface Search extends FileOptions {
  readFile: (file: string) => FileRead
  name: string
  cwd: string
  mode: string | undefined
  /** What is set before any file is read. */
  env: Environment
  /** The files that `@cordisjs/plugin-env` is going to read. */
  pluginFiles?: readonly string[]
}

export const NO_FILES: FileLayers = {
  layers: [],
  candidates: [],
  folders: [],
  hasPipe: false,
  searchEnd: { read: [], above: [] },
  problems: [],
}

/** `search.readFile` is asked for a file more than once. */
export function readFileLayers(search: Search): FileLayers {
  const { cwd, mode, readFile, alsoRead = [], pluginFiles = [] } = search
  const isThere = (file: string): boolean => !isMissing(readFile(file))

  const folders = search.projectEnv === false ? [] : searchPath(cwd)
  const filesByFolder = folders.map((folder) => envFilesIn(folder, mode))
  const at = filesByFolder.findIndex((files) => files.some(isThere))
  const [nearest = [], ...above] = at < 0 ? [] : filesByFolder.slice(at)
  const userFolder = userConfigFolder(search.env)
  const userFiles = userFolder ? [join(userFolder, search.name, '.env')] : []
  const [general, ofMode] = [nearest.slice(0, 2), nearest.slice(2)]
  const inOrder = [...userFiles, ...alsoRead, ...general, ...pluginFiles, ...ofMode]
  const files = inOrder.filter((file, at) => inOrder.lastIndexOf(file) === at && isThere(file))

  const parsed = files.map((file) => {
    const dotenv = readDotenv(file, readFile(file), { hasBareNames: pluginFiles.includes(file) })
    return { file, ...withoutLaunchOnly(file, dotenv) }
  })
  return {
    layers: parsed.map(({ file, assignments }) => ({
      name: userFiles.includes(file) ? 'user' : 'project',
      file,
      values: recordOf(assignments),
    })),
    candidates: [...new Set([...userFiles, ...alsoRead, ...filesByFolder.flat(), ...pluginFiles])],
    folders,
    hasPipe: files.some((file) => isPipe(readFile(file))),
    searchEnd: { read: files, above: above.flat() },
    problems: parsed.flatMap(({ problems }) => problems),
  }
}

/** Lowest first: the two general files, and then those of the mode. */
export function envFilesIn(folder: string, mode: string | undefined): string[] {
  const ofMode = mode === undefined ? [] : [`.env.${mode}`, `.env.${mode}.local`]
  return [...new Set(['.env', '.env.local', ...ofMode])].map((name) => join(folder, name))
}

export function isMissing(read: FileRead): boolean {
  return 'failure' in read && read.failure === 'missing'
}

/** A reader to which every file is missing. */
export function readNoFile(): FileRead {
  return { failure: 'missing', reason: 'is not read' }
}

/** A reader that keeps what it has read, since a pipe can be read only once. */
export function readingOnce(readFile = readEnvFile): (file: string) => FileRead {
  const reads = new Map<string, FileRead>()
  return (file) => reads.get(file) ?? reads.set(file, readFile(file)).get(file)!
}

/** From `cwd` up to the repository's root, or else to the nearest package, or else nowhere. */
function searchPath(cwd: string): string[] {
  const folders = foldersUpFrom(cwd)
  const nearestWith = (name: string): number =>
    folders.findIndex((folder) => exists(join(folder, name))) + 1
  return folders.slice(0, nearestWith('.git') || nearestWith('package.json') || 1)
}

function withoutLaunchOnly(file: string, { assignments, problems }: Dotenv): Dotenv {
  const refused = [...assignments]
    .filter(([name, { value }]) => LAUNCH_ONLY.has(name) && value !== '')
    .map(([name, { line }]) => ({
      ...problem('env-launch-only', {
        message: `${name} cannot be set in a .env file`,
        hint: `set it in the shell, or with --env ${name}=…`,
        position: { file, line },
      }),
      affects: [name],
    }))
  return {
    assignments: new Map([...assignments].filter(([name]) => !LAUNCH_ONLY.has(name))),
    problems: [...problems, ...refused],
  }
}
