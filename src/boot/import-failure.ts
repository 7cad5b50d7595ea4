import { existsSync, readdirSync } from 'node:fs'
import { basename, dirname, join, parse } from 'node:path'
import { fileURLToPath } from 'node:url'
import { peerDependencies } from '../../package.json'
import { describeCause, describeThrow, errorCode } from '../report/cause.ts'
import { displayPath, formatPosition } from '../report/problem.ts'
import { nearest } from '../report/suggest.ts'
import { syntaxHint, syntaxSite } from '../report/syntax-error.ts'
import type { Failure } from './failure.ts'

/** Asked for by name alone, cordis comes as version 3. */
const PEERS: Record<string, string> = peerDependencies
const USE_TSX = 'install tsx and set NODE_OPTIONS="--import tsx"'
/** Node names the importer, which for a plugin's own file is this package. */
const FROM_US = ` imported from ${fileURLToPath(import.meta.url)}`

export function packageMissing(specifier: string, baseUrl: string): Failure {
  const isLocalFile = existsSync(join(fileURLToPath(baseUrl), specifier))
  const hint = isLocalFile ? `write "./${specifier}" for the file of that name` : installHint(specifier)
  return { code: 'package-missing', text: 'is not installed', hint }
}

/** `url` is undefined when the specifier did not even resolve. */
export function importFailure(specifier: string, url: string | undefined, cause: unknown): Failure {
  const file = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
  if (file && errorCode(cause) === 'ERR_MODULE_NOT_FOUND' && !existsSync(file)) {
    return { code: 'module-missing', text: `does not exist (looked for ${displayPath(file)})`, hint: neighbourHint(specifier, file), cause }
  }
  const site = file && syntaxSite(url!, cause)
  const reason = site ? `${describeCause(cause)} (${formatPosition(site)})` : describeThrow(cause)
  return { code: 'import-failed', text: `failed to import: ${reason.replace(FROM_US, '')}`, hint: importHint(cause), cause }
}

function importHint(cause: unknown): string | undefined {
  const reason = describeCause(cause)
  switch (errorCode(cause)) {
    case 'ERR_UNKNOWN_FILE_EXTENSION':
      return /"\.[cm]?tsx?"/.test(reason) ? `to load TypeScript, use Node 22.18 or later, or ${USE_TSX}` : undefined
    case 'ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX':
    case 'ERR_UNSUPPORTED_NODE_MODULES_TYPE_STRIPPING':
      return USE_TSX
    case 'ERR_UNSUPPORTED_DIR_IMPORT':
      return 'name the file inside it, such as index.js'
  }
  return syntaxHint(cause) ?? installHint(/^Cannot find package '([^']+)'/.exec(reason)?.[1] ?? '')
}

function installHint(specifier: string): string | undefined {
  const name = /^(?:@\w[\w.-]*\/)?\w[\w.-]*(?=\/|$)/.exec(specifier)?.[0]
  return name && `run "npm install ${Object.hasOwn(PEERS, name) ? `${name}@${PEERS[name]}` : name}"`
}

function neighbourHint(specifier: string, file: string): string | undefined {
  try {
    const names = readdirSync(dirname(file))
    const meant = names.find((name) => parse(name).name === parse(file).name) ?? nearest(basename(file), names)
    return meant && `did you mean "${specifier.replace(/[^/\\]*$/, () => meant)}"?`
  } catch {
    return 'its folder does not exist either'
  }
}
