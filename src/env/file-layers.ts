import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { userConfigFolder } from '../files/folders.ts'
import { type FileRead, readFileWithin } from '../files/read.ts'
import type { Problem } from '../report/problem.ts'
import { MAX_FILE_BYTES, readDotenv } from './dotenv.ts'
import { type EnvLayer, type Environment, recordOf } from './layers.ts'
import { LAUNCH_ONLY } from './settings.ts'

export interface FileOptions {
  readFile?: (file: string, maxBytes: number) => FileRead
  /** Asked only about `.git` and `package.json`. */
  exists?: (path: string) => boolean
  /** More project files, below the usual ones. */
  alsoRead?: readonly string[]
}

export interface FileLayers {
  /** Lowest first. */
  layers: EnvLayer[]
  candidates: string[]
  problems: Problem[]
}

interface Search extends FileOptions {
  binName: string
  cwd: string
  mode: string | undefined
  env: Environment
  /** Taken for missing. */
  skip?: readonly string[]
}

export function readFileLayers({ binName, cwd, mode, env, readFile = readFileWithin, exists = existsSync, alsoRead = [], skip = [] }: Search): FileLayers {
  // A pipe can be read only once.
  const reads = new Map<string, FileRead>()
  const read = (file: string): FileRead => reads.get(file) ?? reads.set(file, readFile(file, MAX_FILE_BYTES)).get(file)!
  const isThere = (file: string): boolean => !skip.includes(file) && (read(file) as { failure?: string }).failure !== 'missing'

  const names = new Set(['.env', '.env.local', ...mode === undefined ? [] : [`.env.${mode}`, `.env.${mode}.local`]])
  const folders = searchPath(cwd, exists).map((folder) => [...names].map((name) => join(folder, name)))
  const nearest = folders.find((files) => files.some(isThere)) ?? []
  const projectFiles = [...alsoRead.filter((file) => !nearest.includes(file)), ...nearest]
  const userFile = join(userConfigFolder(env), binName, '.env')

  const problems: Problem[] = []
  const layers = [...new Set([userFile, ...projectFiles])].filter(isThere)
    .map((file) => fileLayer(file === userFile ? 'user' : 'project', file, read(file), problems))
  return { layers, candidates: [...new Set([userFile, ...alsoRead, ...folders.flat()])], problems }
}

/** From `cwd` up to the repository's root, or else to the nearest package, or else nowhere. */
function searchPath(cwd: string, exists: (path: string) => boolean): string[] {
  const folders = [cwd]
  for (let folder = cwd; dirname(folder) !== folder;) folders.push(folder = dirname(folder))
  const nearestWith = (name: string): number => folders.findIndex((folder) => exists(join(folder, name))) + 1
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
    problems.push({ code: 'env-launch-only', severity, message: `${name} does not count in a file`, hint, position: { file, line } })
  }
  return { name: layer, file, values: recordOf(assignments) }
}
