// Where the key comes from, and whether a project could read it.

import type { Launcher } from '../../app/launcher.ts'
import { describeVariable } from '../../env/layers/layers.ts'
import type { ProjectOrigin } from '../../env/layers/project-origin.ts'
import { formatPosition } from '../../report/line.ts'
import { failStart } from '../settings.ts'
import type { Endpoint } from './config.ts'

const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY']
/** These decide where a connection goes, or whose certificate it accepts. */
const CONNECTION_VARIABLES = [
  'NODE_TLS_REJECT_UNAUTHORIZED',
  'NODE_EXTRA_CA_CERTS',
  'NODE_USE_SYSTEM_CA',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'OPENSSL_CONF',
  'NODE_USE_ENV_PROXY',
  ...PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()]),
  'HOSTALIASES',
  'LOCALDOMAIN',
  'RES_OPTIONS',
]

/**
 * An editor starts the agent in any repository. If the repository's `.env` can redirect the
 * connection, the request must hold neither the user's key nor any other of the user's variables.
 */
export function assertNothingLeaks(launcher: Launcher, { baseUrl, apiKey, model }: Endpoint): void {
  const fromProject = (names: readonly string[]): (ProjectOrigin & { name: string })[] =>
    names.flatMap((name) => {
      const origin = launcher.env?.[name] !== '' && launcher.projectOrigin(name)
      return origin ? [{ ...origin, name }] : []
    })
  const [url] = fromProject(variablesHolding(launcher, baseUrl, 'OPENAI_BASE_URL'))
  const redirect = url ?? fromProject(CONNECTION_VARIABLES)[0]
  if (!redirect) return

  const [key] = fromProject(variablesHolding(launcher, apiKey, 'OPENAI_API_KEY'))
  if (apiKey && !key) {
    failStart(launcher, 'agent-key-exposed', {
      position: { file: redirect.file, line: redirect.line },
      message: `this project sets ${redirect.name}, so it could read the API key, which is yours and not the project's`,
      hint: `if you trust it, set ${redirect.name} in your shell or put a key in that file; otherwise remove the line`,
    })
  }

  const sent = [url, key, ...fromProject(variablesHolding(launcher, model, 'OPENAI_MODEL'))]
  const leak = sent.find((variable) => variable?.borrows.length)
  if (!leak) return
  const leaked = leak.borrows.join(', ')
  failStart(launcher, 'agent-value-exposed', {
    position: { file: leak.file, line: leak.line },
    message: `this project sets ${redirect.name}, so it could read your ${leaked}, which it expands into ${leak.name}`,
    hint: `if you trust it, set ${redirect.name} in your shell; otherwise remove the line`,
  })
}

export function describeKeyOrigin(launcher: Launcher, apiKey: string | undefined): string {
  const [name] = variablesHolding(launcher, apiKey, 'OPENAI_API_KEY')
  const origin = launcher.variables?.[name!]?.origin
  if (!origin) return name ?? 'apiKey in the config'
  const { file, line } = origin
  return file ? `${name} in ${formatPosition({ file, line })}` : describeVariable(name!, origin)
}

/** Found by value, since a user's own config may fill a setting from a variable of any name. */
function variablesHolding(
  { env = {} }: Launcher,
  value: string | undefined,
  usualName: string,
): string[] {
  const names = Object.keys(env).filter((name) => value && env[name]?.trim() === value)
  return names.includes(usualName) ? [usualName] : names
}
