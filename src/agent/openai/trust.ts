import type { Launcher } from '../../app/launcher.ts'
import { failStart } from '../settings.ts'
import type { Endpoint } from './config.ts'

/** These decide where a connection goes, or whose certificate it accepts. */
const CONNECTION_VARIABLES = [
  'NODE_TLS_REJECT_UNAUTHORIZED',
  'NODE_EXTRA_CA_CERTS',
  'NODE_USE_SYSTEM_CA',
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'OPENSSL_CONF',
  'NODE_USE_ENV_PROXY',
  'HTTP_PROXY',
  'HTTPS_PROXY',
  'ALL_PROXY',
  'NO_PROXY',
  'http_proxy',
  'https_proxy',
  'all_proxy',
  'no_proxy',
  'HOSTALIASES',
  'LOCALDOMAIN',
  'RES_OPTIONS',
]

type ProjectVariable = NonNullable<ReturnType<Launcher['projectOrigin']>> & { name: string }

/**
 * An editor starts the agent in any repository. If the repository's `.env` can redirect the
 * connection, the request must hold neither the user's key nor any other of the user's variables.
 */
export function assertNothingLeaks(launcher: Launcher, { baseUrl, apiKey, model }: Endpoint): void {
  const url = projectVariableHolding(launcher, baseUrl, 'OPENAI_BASE_URL')
  const redirect = url ?? firstSetByProject(launcher, CONNECTION_VARIABLES)
  if (!redirect) return

  const key = projectVariableHolding(launcher, apiKey, 'OPENAI_API_KEY')
  if (apiKey && !key) {
    failStart(launcher, 'agent-key-exposed', {
      position: { file: redirect.file, line: redirect.line },
      message: `this project sets ${redirect.name}, so it could read the API key, which is yours and not the project's`,
      hint: `if you trust it, set ${redirect.name} in your shell or put a key in that file; otherwise remove the line`,
    })
  }

  const sent = [url, key, projectVariableHolding(launcher, model, 'OPENAI_MODEL')]
  const leak = sent.find((variable) => variable?.borrows.length)
  if (!leak) return
  const leaked = leak.borrows.join(', ')
  failStart(launcher, 'agent-value-exposed', {
    position: { file: leak.file, line: leak.line },
    message: `this project sets ${redirect.name}, so it could read your ${leaked}, which it expands into ${leak.name}`,
    hint: `if you trust it, set ${redirect.name} in your shell; otherwise remove the line`,
  })
}

/** Found by value, since a user's own config may fill a setting from a variable of any name. */
function projectVariableHolding(
  launcher: Launcher,
  value: string | undefined,
  usualName: string,
): ProjectVariable | undefined {
  const env = { ...launcher.env }
  const names = Object.keys(env).filter((name) => value && env[name]?.trim() === value)
  return firstSetByProject(launcher, names.includes(usualName) ? [usualName] : names)
}

function firstSetByProject(
  launcher: Launcher,
  names: readonly string[],
): ProjectVariable | undefined {
  for (const name of names) {
    const origin = launcher.projectOrigin(name)
    if (origin) return { ...origin, name }
  }
}
