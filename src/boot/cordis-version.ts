import { createRequire } from 'node:module'
import { describeCause } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'

const HINT = 'run npm install "cordis@^4.0.0-rc.11" "@cordisjs/plugin-loader@^1.0.0-rc.8"'

/** The version of a package as this one resolves it, if it is installed. */
export function installedVersion(name: string, from: string = import.meta.url): string | undefined {
  try {
    return (createRequire(from)(`${name}/package.json`) as { version: string }).version
  } catch {
    return undefined
  }
}

/** Why cordis or its loader did not import. Plain `npm install cordis` gives version 3, which the loader cannot link to. */
export function cordisProblem(cause: unknown, version: string | undefined): Problem {
  const isOld = parseInt(String(version)) < 4
  const message = isOld ? `cordis ${version} is installed, but cordis 4 is needed` : `cordis 4 and its loader failed to import: ${describeCause(cause)}`
  return { code: 'cordis-unusable', severity: 'error', message, hint: HINT, cause }
}
