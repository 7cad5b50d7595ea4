import { isWarning, type Problem } from '../report/problem.ts'
// Kubernetes gives a container seven or more variables for each Service of its namespace. Those of
// a Service called `shop` fall under the prefix `SHOP_`, and one of them is `SHOP_PORT`.
import type { Environment } from '../system/folders.ts'

const ADDRESS_NAME = /^(\w+?)_PORT(?:_\d+_(?:TCP|UDP|SCTP))?$/
const ADDRESS = /^(?:tcp|udp|sctp):\/\/\S+:\d+$/
const OTHER_ENDING =
  /^_(?:SERVICE_(?:HOST|PORT(?:_\w+)?)|PORT_\d+_(?:TCP|UDP|SCTP)_(?:PROTO|PORT|ADDR))$/
const REMEDY = 'set "enableServiceLinks: false" in the pod\'s spec'
const MAX_NAMED = 8

/** Puts one warning in place of all those about service links. An error stays, with their hint. */
export function foldServiceLinks(problems: readonly Problem[], env: Environment): Problem[] {
  if (problems.length === 0) return []
  const isLink = linkTest(env)
  const isAboutLink = ({ code, variable }: Problem): boolean =>
    (code === 'env-undeclared' || code === 'env-invalid') && isLink(variable!)
  const folded = new Set(problems.filter(isAboutLink).filter(isWarning))
  const others = problems
    .filter((problem) => !folded.has(problem))
    .map((problem) =>
      isAboutLink(problem)
        ? { ...problem, hint: `it is a Kubernetes service link, so ${REMEDY}` }
        : problem,
    )
  return folded.size > 0 ? [warningFor([...folded]), ...others] : others
}

function linkTest(env: Environment): (name: string) => boolean {
  const addresses = Object.keys(env).filter(
    (name) => ADDRESS_NAME.test(name) && ADDRESS.test(String(env[name])),
  )
  const services = addresses.map((name) => ADDRESS_NAME.exec(name)![1]!)
  return (name) =>
    addresses.includes(name) ||
    services.some(
      (service) => name.startsWith(service) && OTHER_ENDING.test(name.slice(service.length)),
    )
}

function warningFor(folded: readonly Problem[]): Problem {
  const names = folded.map(({ code, variable }) =>
    code === 'env-invalid' ? `${variable} (not valid, so it is ignored)` : variable,
  )
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : ''
  return {
    code: 'env-service-links',
    severity: 'warning',
    message: `Kubernetes service links set ${names.slice(0, MAX_NAMED).join(', ')}${more}`,
    hint: REMEDY,
  }
}
