// Variables under an app's prefix that it does not declare: typos, and Kubernetes service links.
// Kubernetes gives a container seven or more variables for each Service of its namespace. Those of
// a Service called `shop` fall under the prefix `SHOP_`, and one of them is `SHOP_PORT`.

import { listSome } from '../../report/line.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { nearest } from '../../report/suggest.ts'
import type { Environment } from '../../system/folders.ts'
import { describeVariable, originPosition, type ResolvedEnv } from '../layers/layers.ts'
import { isComputedName } from '../settings.ts'

/** The loader sets the first for the processes that it starts, and `enter` exports the others. */
const ALSO_KNOWN = ['CORDIS_SHARED', 'CORDIS_ROOT', 'CORDIS_URL', 'CORDIS_ENTERED']

const LINK_NAME =
  /^(\w+?)_(?:SERVICE_(?:HOST|PORT(?:_\w+)?)|PORT(?:_\d+_(?:TCP|UDP|SCTP)(?:_PROTO|_PORT|_ADDR)?)?)$/
const LINK_ADDRESS = /^(?:tcp|udp|sctp):\/\/\S+:\d+$/
const MAX_LINKS_NAMED = 8

export interface KnownNames {
  prefixes: readonly (string | undefined)[]
  known: readonly string[]
  /** The variables from the shell and the command line. */
  given: Environment
  /** The declared variables whose service links were not valid values. */
  ignoredLinks: readonly string[]
}

/** Each Service has a `NAME_PORT` that holds its address. */
export function isServiceLink(name: string, env: Environment): boolean {
  const service = LINK_NAME.exec(name)?.[1]
  if (!service || !env[name]) return false
  return LINK_ADDRESS.test(env[name]) || LINK_ADDRESS.test(env[`${service}_PORT`] ?? '')
}

/** All service links share one warning. */
export function undeclaredProblems(resolved: ResolvedEnv, names: KnownNames): Problem[] {
  const { prefixes, given, ignoredLinks } = names
  const known = new Set([...names.known, ...ALSO_KNOWN])
  const links = ignoredLinks.map((name) => `${name} (not valid, so it is ignored)`)
  const problems: Problem[] = []
  for (const name in resolved.variables) {
    const spelt = known.has(name.toUpperCase()) ? name.toUpperCase() : name
    const prefix = prefixes.find((one) => one && spelt.startsWith(one))
    if (prefix === undefined || known.has(name) || isComputedName(name)) continue
    if (isServiceLink(name, given)) links.push(name)
    else problems.push(undeclared(name, prefix, names.known, resolved))
  }
  if (links.length === 0) return problems
  const warning = problem('env-service-links', {
    message: `Kubernetes service links set ${listSome(links, MAX_LINKS_NAMED)}`,
    hint: 'set "enableServiceLinks: false" in the pod\'s spec',
  })
  return [warning, ...problems]
}

/** With `SHOP_DRYRUN=1` the app would run on the default of `SHOP_DRY_RUN`, so a typo is an error. */
function undeclared(
  name: string,
  prefix: string,
  known: readonly string[],
  { variables }: ResolvedEnv,
): Problem {
  const { value, origin } = variables[name]!
  const meant = nearest(name, known)
  // Without their prefix, `HOST` and `PORT` are not alike.
  const isTypo = meant && nearest(name.slice(prefix.length), [meant.slice(prefix.length)])
  const isMeantSet = meant && variables[meant]?.value && variables[meant].origin.layer !== 'default'
  return problem('env-undeclared', {
    severity: isTypo && value && !isMeantSet ? 'error' : 'warning',
    message: `${describeVariable(name, origin)} is not a declared variable`,
    hint: meant && `did you mean "${meant}"?`,
    position: originPosition(origin),
    variable: name,
  })
}
