import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Problem } from '../report/problem.ts'
import { type Environment, userConfigFolder } from '../system/folders.ts'
import { type FileRead, isPipe } from '../system/read.ts'
import { readDotenv, readEnvFile } from './dotenv/parse.ts'
import { type EnvLayer, recordOf } from './layers.ts'
import type { SearchEnd } from './passed-over.ts'
import { LAUNCH_ONLY } from './settings.ts'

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
  /** Those that can be read again, and in which the scanner found nothing doubtful. */
  cleanFiles: string[]
  /** One was a named pipe, which gives its text only once. */
  hasPipe: boolean
  searchEnd: SearchEnd
  problems: Problem[]
}

interface Search extends FileOptions {
  name: string
  cwd: string
  mode: string | undefined
  env: Environment
  /** Taken for missing. */
  skip?: readonly string[]
}

export const NO_FILES: FileLayers = {
  layers: [],
  candidates: [],
  cleanFiles: [],
  hasPipe: false,
  searchEnd: { read: [], above: [] },
  problems: [],
}

export function readFileLayers(search: Search): FileLayers {
  const { cwd, mode, alsoRead = [], skip = [] } = search
  const read = readingOnce(search.readFile)
  const isThere = (file: string): boolean =>
    !skip.includes(file) && (read(file) as { failure?: string }).failure !== 'missing'

  const names = new Set([
    '.env',
    '.env.local',
    ...(mode === undefined ? [] : [`.env.${mode}`, `.env.${mode}.local`]),
  ])
  const folders = (search.projectEnv === false ? [] : searchPath(cwd)).map((folder) =>
    [...names].map((name) => join(folder, name)),
  )
  const at = folders.findIndex((files) => files.some(isThere))
  const [nearest = [], ...above] = at < 0 ? [] : folders.slice(at)
  const projectFiles = [...alsoRead.filter((file) => !nearest.includes(file)), ...nearest]
  const userFolder = userConfigFolder(search.env)
  const userFiles = userFolder ? [join(userFolder, search.name, '.env')] : []
  const files = [...new Set([...userFiles, ...projectFiles])].filter(isThere)

  const problems: Problem[] = []
  const layers = files.map((file) =>
    fileLayer(userFiles.includes(file) ? 'user' : 'project', file, read(file), problems),
  )
  const hasProblem = (file: string): boolean =>
    problems.some(({ position }) => position?.file === file)
  return {
    layers,
    candidates: [...new Set([...userFiles, ...alsoRead, ...folders.flat()])],
    cleanFiles: files.filter((file) => !isPipe(read(file)) && !hasProblem(file)),
    hasPipe: files.map(read).some(isPipe),
    searchEnd: { read: files, above: above.flat() },
    problems,
  }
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
  const folders = [cwd]
  for (let folder = cwd; dirname(folder) !== folder;) folders.push((folder = dirname(folder)))
  const nearestWith = (name: string): number =>
    folders.findIndex((folder) => existsSync(join(folder, name))) + 1
  return folders.slice(0, nearestWith('.git') || nearestWith('package.json') || 1)
}

function fileLayer(layer: string, file: string, read: FileRead, problems: Problem[]): EnvLayer {
  const { assignments, problems: found } = readDotenv(file, read)
  problems.push(...found)
  for (const [name, { value, line }] of assignments) {
    if (!LAUNCH_ONLY.has(name)) continue
    assignments.delete(name)
    if (value === '') continue
    // Ignored, CORDIS_SNAPSHOT would run live what was meant to be a replay.
    const severity = name === 'CORDIS_SNAPSHOT' ? 'error' : 'warning'
    const hint = `set it in the shell, or with --env ${name}=…`
    problems.push({
      code: 'env-launch-only',
      severity,
      message: `${name} cannot be set in a .env file`,
      hint,
      position: { file, line },
    })
  }
  return { name: layer, file, values: recordOf(assignments) }
}
