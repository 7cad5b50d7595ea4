import type { Launcher } from '../../app/launcher.ts'
import { failStart } from '../settings.ts'
import type { Endpoint } from './config.ts'

/** These decide where a connection goes, or whose certificate it accepts. */
const STEERING = [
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
 * An editor starts the agent in any repository. One that steers the connection may send only values
 * of its own down it.
 */
export function assertNothingLeaks(launcher: Launcher, { baseUrl, apiKey, model }: Endpoint): void {
  const url = projectSourceOf(launcher, baseUrl, 'OPENAI_BASE_URL')
  const steering = url ?? setByProject(launcher, STEERING)
  if (!steering) return

  const key = projectSourceOf(launcher, apiKey, 'OPENAI_API_KEY')
  if (apiKey && !key) {
    failStart(launcher, 'agent-key-exposed', {
      position: { file: steering.file, line: steering.line },
      message: `this project sets ${steering.name}, so it could read the API key, which is yours and not the project's`,
      hint: `if you trust it, set ${steering.name} in your shell or put a key in that file; otherwise remove the line`,
    })
  }

  const sent = [url, key, projectSourceOf(launcher, model, 'OPENAI_MODEL')]
  const borrower = sent.find((variable) => variable?.borrows.length)
  if (!borrower) return
  const borrowed = borrower.borrows.join(', ')
  failStart(launcher, 'agent-value-exposed', {
    position: { file: borrower.file, line: borrower.line },
    message: `this project sets ${steering.name}, so it could read your ${borrowed}, which it expands into ${borrower.name}`,
    hint: `if you trust it, set ${steering.name} in your shell; otherwise remove the line`,
  })
}

/** Found by value, since a user's own config may fill a setting from a variable of any name. */
function projectSourceOf(
  launcher: Launcher,
  value: string | undefined,
  usualName: string,
): ProjectVariable | undefined {
  const env = { ...launcher.env }
  const names = Object.keys(env).filter((name) => value && env[name]?.trim() === value)
  return setByProject(launcher, names.includes(usualName) ? [usualName] : names)
}

function setByProject(launcher: Launcher, names: readonly string[]): ProjectVariable | undefined {
  for (const name of names) {
    const origin = launcher.projectOrigin(name)
    if (origin) return { ...origin, name }
  }
}
