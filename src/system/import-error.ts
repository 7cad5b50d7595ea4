// Reads Node's errors for a failed import: where the fault lies, and what to do about it.

import { peerDependencies } from '../../package.json'
import { describeCause, errorCode, throwSite } from '../report/cause.ts'
import type { Position, Problem } from '../report/problem.ts'
import { packageNameOf } from './folders.ts'

const PEERS: Record<string, string> = peerDependencies
const USE_TSX = 'install tsx and set NODE_OPTIONS="--import tsx"'
const CHILD_TIMEOUT_MS = 5000
/** Node parses every module before it runs one, so with this in front no project code runs. */
const EXITING_MODULE = 'data:text/javascript,process.exit()'
const MODULE_SYNTAX = /^(?:Cannot use .* outside a module|Unexpected token 'export')$/

export type Remedy = Pick<Problem, 'hint' | 'needsHostLoader'>

/** Every importer of a broken module gets the same error, so each error is looked up once. */
const knownSites = new WeakMap<SyntaxError, Position | undefined>()

/** Where importing `url` met a syntax error. Node gives that only when it dies of the error. */
export function syntaxSite(url: string, thrown: unknown): Position | undefined {
  if (!(thrown instanceof SyntaxError) || throwSite(thrown)) return
  if (!knownSites.has(thrown)) knownSites.set(thrown, findSiteInChildProcess(url, thrown))
  return knownSites.get(thrown)
}

/** What to do about a module that Node cannot load, be it a plugin or the declarations. */
export function importRemedy(thrown: unknown): Remedy {
  const reason = describeCause(thrown)
  switch (errorCode(thrown)) {
    case 'ERR_UNKNOWN_FILE_EXTENSION':
      if (!/"\.[cm]?tsx?"/.test(reason)) return {}
      return {
        hint: `to load TypeScript, use Node 22.18 or later, or ${USE_TSX}`,
        needsHostLoader: true,
      }
    case 'ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX':
    case 'ERR_UNSUPPORTED_NODE_MODULES_TYPE_STRIPPING':
      return { hint: USE_TSX, needsHostLoader: true }
    case 'ERR_UNSUPPORTED_DIR_IMPORT':
      return { hint: 'name the file inside it, such as index.js' }
  }
  // `npm init` marks a package as CommonJS, so a first plugin often meets this.
  if (thrown instanceof SyntaxError && MODULE_SYNTAX.test(thrown.message)) {
    return {
      hint: 'if it is an ES module, set "type": "module" in package.json, or end its name in .mjs',
    }
  }
  const name = /^Cannot find package '([^']+)' imported from /.exec(reason)?.[1]
  return name ? packageRemedy(name) : {}
}

/** What to do about a bare specifier that was not found. */
export function packageRemedy(specifier: string): Remedy {
  const name = packageNameOf(specifier)
  if (!name) {
    const hint = `if it is a tsconfig alias, write a relative path, or ${USE_TSX}`
    return { hint, needsHostLoader: true }
  }
  const install = process.versions.pnp ? 'yarn add' : 'npm install'
  return { hint: `run "${install} ${withPeerRange(name)}"` }
}

/** The package that an `import` or a `require` did not find. Node's error has no field for it. */
export function missingPackageOf(thrown: unknown): string | undefined {
  const specifier = /Cannot find (?:package|module) '([^']+)'/.exec(describeCause(thrown))?.[1]
  return specifier && packageNameOf(specifier)
}

/** Adds the range to one of our peers, since `npm install cordis` gives version 3. */
export function withPeerRange(name: string): string {
  return Object.hasOwn(PEERS, name) ? `${name}@${PEERS[name]}` : name
}

function findSiteInChildProcess(url: string, { message }: SyntaxError): Position | undefined {
  const script = [EXITING_MODULE, url]
    .map((module) => `import ${JSON.stringify(module)}`)
    .join('\n')
  const { stderr } = process
    .getBuiltinModule('node:child_process')
    .spawnSync(process.execPath, ['--no-warnings', '--input-type=module', '--eval', script], {
      env: {},
      timeout: CHILD_TIMEOUT_MS,
    })
  return String(stderr).includes(message) ? throwSite({ stack: String(stderr) }) : undefined
}
