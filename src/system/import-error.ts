import { dirname } from 'node:path'
import { peerDependencies } from '../../package.json'
import { describeCause, errorCode, throwSite } from '../report/cause.ts'
import { displayPath } from '../report/line.ts'
import type { Position, Problem } from '../report/problem.ts'
import { aliasConfig } from './path-alias.ts'

/** Asked for by name alone, cordis comes as version 3. */
const PEERS: Record<string, string> = peerDependencies
const USE_TSX = 'install tsx and set NODE_OPTIONS="--import tsx"'
const SEARCH_MS = 5000
/** Node parses every module before it runs one, so with this in front no project code runs. */
const STOP = 'data:text/javascript,process.exit()'
const MODULE_SYNTAX = /^(?:Cannot use .* outside a module|Unexpected token 'export')$/

export type Remedy = Pick<Problem, 'hint' | 'needsHostLoader'>

/** Every importer of a broken module gets the same error. */
const found = new WeakMap<SyntaxError, Position | undefined>()

/** Where importing `url` met a syntax error. Node gives that only when it dies of the error. */
export function syntaxSite(url: string, thrown: unknown): Position | undefined {
  if (!(thrown instanceof SyntaxError) || throwSite(thrown)) return
  if (!found.has(thrown)) found.set(thrown, search(url, thrown))
  return found.get(thrown)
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
  const [, name, importer] = /^Cannot find package '([^']+)' imported from (.+)/.exec(reason) ?? []
  return name ? packageRemedy(name, dirname(importer!)) : {}
}

/** What to do about a package that was not found from `folder`, if the specifier can be one's. */
export function packageRemedy(specifier: string, folder: string): Remedy {
  const config = aliasConfig(specifier, folder)
  if (config) {
    const hint = `it is an alias in ${displayPath(config)}, which Node does not read, so write a relative path, or ${USE_TSX}`
    return { hint, needsHostLoader: true }
  }
  const name = /^(?:@\w[\w.-]*\/)?\w[\w.-]*(?=\/|$)/.exec(specifier)?.[0]
  if (!name) return {}
  const install = process.versions.pnp ? 'yarn add' : 'npm install'
  return { hint: `run "${install} ${withPeerRange(name)}"` }
}

export function withPeerRange(name: string): string {
  return Object.hasOwn(PEERS, name) ? `${name}@${PEERS[name]}` : name
}

function search(url: string, { message }: SyntaxError): Position | undefined {
  const script = [STOP, url].map((module) => `import ${JSON.stringify(module)}`).join('\n')
  const { stderr } = process
    .getBuiltinModule('node:child_process')
    .spawnSync(process.execPath, ['--no-warnings', '--input-type=module', '--eval', script], {
      env: {},
      timeout: SEARCH_MS,
    })
  return String(stderr).includes(message) ? throwSite({ stack: String(stderr) }) : undefined
}
