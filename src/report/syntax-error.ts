import { throwSite } from './cause.ts'
import type { Position } from './problem.ts'

const SEARCH_MS = 5000
/** Node parses every module before it runs one, so with this in front none of the user's code runs. */
const STOP = 'data:text/javascript,process.exit()'
const MODULE_SYNTAX = /^(?:Cannot use .* outside a module|Unexpected token 'export')$/

/** Every importer of a broken module gets the same error. */
const found = new WeakMap<SyntaxError, Position | undefined>()

/** Where importing `url` met a syntax error. Node does not tell a program that, but it prints it when it dies of one. */
export function syntaxSite(url: string, thrown: unknown): Position | undefined {
  if (!(thrown instanceof SyntaxError) || throwSite(thrown)) return
  if (!found.has(thrown)) found.set(thrown, search(url, thrown))
  return found.get(thrown)
}

/** `npm init` marks a package as CommonJS, so a first plugin often meets this. */
export function syntaxHint(thrown: unknown): string | undefined {
  if (!(thrown instanceof SyntaxError) || !MODULE_SYNTAX.test(thrown.message)) return
  return 'if it is an ES module, set "type": "module" in package.json, or end its name in .mjs'
}

function search(url: string, { message }: SyntaxError): Position | undefined {
  const script = [STOP, url].map((module) => `import ${JSON.stringify(module)}`).join('\n')
  const { stderr } = process.getBuiltinModule('node:child_process')
    .spawnSync(process.execPath, ['--no-warnings', '--input-type=module', '--eval', script], { env: {}, timeout: SEARCH_MS })
  return String(stderr).includes(message) ? throwSite({ stack: String(stderr) }) : undefined
}
