// Variables under an app's prefix that it does not declare: typos, and Kubernetes service links.
// Kubernetes gives a container seven or more variables for each Service of its namespace. Those of
// a Service called `shop` fall under the prefix `SHOP_`, and one of them is `SHOP_PORT`.

import { listSome } from '../../report/line.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import type { Environment } from '../../system/folders.ts'
import { isComputedName } from '../settings.ts'
import { describeVariable, originPosition, type ResolvedEnv } from './layers.ts'

/** The loader sets the first for the processes that it starts, and `enter` exports the others. */
const ALSO_KNOWN = ['CORDIS_SHARED', 'CORDIS_ROOT', 'CORDIS_URL', 'CORDIS_ENTERED']

const LINK_NAME =
  /^(\w+?)_(?:SERVICE_(?:HOST|PORT(?:_\w+)?)|PORT(?:_\d+_(?:TCP|UDP|SCTP)(?:_PROTO|_PORT|_ADDR)?)?)$/
const LINK_ADDRESS = /^(?:tcp|udp|sctp):\/\/\S+:\d+$/
const MAX_LINKS_NAMED = 8

/** Each Service has a `NAME_PORT` that holds its address. */
export function isServiceLink(name: string, env: Environment): boolean {
  const service = env[name] && LINK_NAME.exec(name)?.[1]
  if (!service) return false
  return LINK_ADDRESS.test(env[name]!) || LINK_ADDRESS.test(env[`${service}_PORT`] ?? '')
}

/** Only warnings, since a name may be a plugin's own. All service links share one. */
export function undeclaredProblems(
  { variables, values }: ResolvedEnv,
  given: Environment,
  prefixes: readonly (string | undefined)[],
  declared: readonly string[],
): Problem[] {
  const known = new Set([...declared, ...ALSO_KNOWN])
  const links = declared
    .filter((name) => values[name] !== given[name] && isServiceLink(name, given))
    .map((name) => `${name} (not valid, so it is ignored)`)
  const problems: Problem[] = []
  for (const [name, { origin }] of Object.entries(variables)) {
    const spelt = known.has(name.toUpperCase()) ? name.toUpperCase() : name
    const hasPrefix = prefixes.some((prefix) => prefix && spelt.startsWith(prefix))
    if (!hasPrefix || known.has(name) || isComputedName(name)) continue
    if (isServiceLink(name, given)) {
      links.push(name)
      continue
    }
    const message = `${describeVariable(name, origin)} is not a declared variable`
    const details = { message, hint: didYouMean(name, declared), position: originPosition(origin) }
    problems.push(problem('env-undeclared', { ...details, variable: name }))
  }
  if (links.length === 0) return problems
  const message = `Kubernetes service links set ${listSome(links, MAX_LINKS_NAMED)}`
  const hint = 'set "enableServiceLinks: false" in the pod\'s spec'
  return [problem('env-service-links', { message, hint }), ...problems]
}
