// An endpoint's settings, where its key comes from, and whether a project could read that.

import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Launcher } from '../../app/launcher.ts'
import {
  failStart,
  isHttpUrl,
  optionalText,
  requiredText,
  settings,
  wholeNumber,
} from '../../app/plugin-settings.ts'
import { isMap } from '../../config/entry.ts'
import { describeVariable } from '../../env/layers/layers.ts'
import type { ProjectOrigin } from '../../env/layers/project-origin.ts'
import { formatPosition } from '../../report/line.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'

export type Endpoint = StandardSchemaV1.InferOutput<typeof Config>

export interface Client extends Endpoint {
  /** Masks the server's errors before they are shortened. */
  redactor: Redactor
  /** Where the key was set, such as `OPENAI_API_KEY in .env:3`. */
  keyOrigin: string
  /** Tells the launcher that this wait has its own timeout, so the launcher's does not apply. */
  hold?: Launcher['hold']
}

/** `fetch` gives up on a silent server after this long, whatever we ask. */
const FETCH_TIMEOUT_MS = 300_000
const RESERVED_FIELDS = ['model', 'messages', 'stream', 'tools']

export const Config = settings({
  baseUrl(value) {
    const remedy = 'OPENAI_BASE_URL to the endpoint, such as https://api.openai.com/v1'
    const text = requiredText(remedy)(value)
    if (!isHttpUrl(text)) throw new Error('(OPENAI_BASE_URL) must start with http:// or https://')
    const url = new URL(text)
    if (url.username || url.password)
      throw new Error('(OPENAI_BASE_URL) must hold no user name or password; use OPENAI_API_KEY')
    return text
  },
  model: requiredText("OPENAI_MODEL to the model's name"),
  apiKey(value) {
    const key = optionalText(value)
    if (key && /[^ -~]/.test(key))
      throw new Error('(OPENAI_API_KEY) holds a line break or a character that is not ASCII')
    return key
  },
  // A local server is silent while it loads a model.
  stallTimeoutMs: wholeNumber(1, FETCH_TIMEOUT_MS, FETCH_TIMEOUT_MS),
  retries: wholeNumber(0, 10, 3),
  maxRetryWaitMs: wholeNumber(0, 600_000, 20_000),
  extraBody(value = {}) {
    if (!isMap(value)) throw new Error('must be a map of request fields')
    const reserved = RESERVED_FIELDS.find((field) => field in value)
    if (reserved) throw new Error(`must not hold "${reserved}", which the agent sets`)
    // Several answers would arrive mixed in one stream.
    if ((value.n ?? 1) !== 1) throw new Error('must not ask for several answers with "n"')
    return value
  },
})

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
  const hint = `if you trust it, set ${redirect.name} in your shell; otherwise remove the line`

  const [key] = fromProject(variablesHolding(launcher, apiKey, 'OPENAI_API_KEY'))
  if (apiKey && !key) {
    failStart(launcher, 'agent-key-exposed', {
      position: { file: redirect.file, line: redirect.line },
      message: `this project sets ${redirect.name}, so it could read the API key, which is yours and not the project's`,
      hint,
    })
  }

  const sent = [url, key, ...fromProject(variablesHolding(launcher, model, 'OPENAI_MODEL'))]
  const leak = sent.find((variable) => variable?.borrows.length)
  if (!leak) return
  const leaked = leak.borrows.join(', ')
  failStart(launcher, 'agent-value-exposed', {
    position: { file: leak.file, line: leak.line },
    message: `this project sets ${redirect.name}, so it could read your ${leaked}, which it expands into ${leak.name}`,
    hint,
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
