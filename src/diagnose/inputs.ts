// The files whose change may mend a problem, whether or not they exist. `--watch` looks at them.
import { dirname, isAbsolute, join, resolve } from 'node:path'
import { attempt, stackPositions, stackOf } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { foldersUpFrom } from '../system/folders.ts'

const IMPORT_CODES = ['import-failed', 'module-missing', 'package-missing']
/** They decide how an import resolves, or show that an install has ended. */
const RESOLUTION_FILES = ['package.json', 'tsconfig.json', 'node_modules/.package-lock.json']
/** What `require` and TypeScript loaders try. */
const EXTENSIONS = ['', '.js', '.json', '.ts', '.tsx', '/index.js', '/index.ts']
/** Node's message for `import` and for `require`, with the specifier and the importer. */
const NOT_FOUND =
  /Cannot find (?:module|package) '(.+?)'(?: imported from |\nRequire stack:\n- )(.+)/

export function inputsOf(problems: readonly Problem[]): string[] {
  return [...new Set(problems.flatMap(inputsOfProblem))]
}

function inputsOfProblem({ code, entry, position, cause }: Problem): string[] {
  const files = position ? [position.file] : []
  // A thrown value may have getters that throw.
  attempt(() => files.push(...filesInError(cause)))
  // Only a failed import can be mended by a package.json or by an install.
  if (!IMPORT_CODES.includes(code) && !(cause instanceof SyntaxError)) return files
  const importers = [...files, resolve('package.json')]
  return [
    ...files,
    ...files.flatMap((file) => inFoldersAbove(file, RESOLUTION_FILES)),
    ...(code === 'package-missing' ? importers.flatMap((from) => possibleFiles(entry!, from)) : []),
  ]
}

/** The files on an error's stack, and those that it or its causes failed to find or to open. */
function filesInError(thrown: unknown, seen = new Set<unknown>()): string[] {
  if (!thrown || seen.has(thrown)) return []
  seen.add(thrown)
  const { path, cause, code } = thrown as NodeJS.ErrnoException
  const isUnopened = code === 'ENOENT' || code === 'EACCES'
  const [, specifier, importer] = NOT_FOUND.exec(stackOf(thrown).join('\n')) ?? []
  return [
    ...stackPositions(thrown).map(({ file }) => file),
    ...(isUnopened && typeof path === 'string' ? [resolve(path)] : []),
    ...(specifier ? [importer!, ...possibleFiles(specifier, importer!)] : []),
    ...filesInError(cause, seen),
  ]
}

/** Where a module that was not found may turn up. */
function possibleFiles(specifier: string, importer: string): string[] {
  if (specifier.startsWith('.') || isAbsolute(specifier)) {
    const file = resolve(dirname(importer), specifier)
    return [...EXTENSIONS.map((ending) => join(file + ending)), file.replace(/js$/, 'ts')]
  }
  const name = specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/')
  const inPackage = [`${name}/package.json`, `${name}/index.js`, specifier]
  return inFoldersAbove(importer, [...inPackage.map((file) => `node_modules/${file}`), '.pnp.cjs'])
}

function inFoldersAbove(file: string, names: readonly string[]): string[] {
  return foldersUpFrom(dirname(file)).flatMap((folder) => names.map((name) => join(folder, name)))
}
