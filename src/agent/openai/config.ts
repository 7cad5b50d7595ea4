import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Launcher } from '../../app/launcher.ts'
import { isMap } from '../../config/entry.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'
import { isHttpUrl, optionalText, requiredText, settings, wholeNumber } from '../settings.ts'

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
