import {
  type AnyMessage,
  type AnyResponse,
  type JsonRpcId,
  RequestError,
} from '@agentclientprotocol/sdk'
import { type Line, LINE_TOO_LONG } from '../input.ts'

// A few megabytes of tiny values would fill the heap once parsed and validated.
const MAX_VALUES = 20_000
const MAX_DEPTH = 100
/** The id of a message that is not parsed, if only plain members come before it. */
const LEADING_ID =
  /^\s*\{(?:\s*"\w+"\s*:\s*"[^"\\]*"\s*,)*?\s*"id"\s*:\s*(?:(-?\d+)\s*[,}]|"([^"\\]*)")/

/** None is set for a blank line. */
export interface Received {
  message?: AnyMessage
  /** The client's reply to a request of ours. */
  response?: AnyResponse
  refusal?: AnyResponse
}

/**
 * A refusal carries the request's id wherever that can be found, or the client would wait for good.
 */
export function readMessage({ text, isTooLong, isGarbled }: Line): Received {
  const excess = isTooLong ? LINE_TOO_LONG : structuralExcess(text)
  if (excess)
    return refusal(leadingId(text), RequestError.invalidRequest(undefined, `the message ${excess}`))
  if (isGarbled)
    return refusal(leadingId(text), RequestError.parseError(undefined, 'the line is not UTF-8'))
  if (!text.trim()) return {}
  try {
    return checkEnvelope(JSON.parse(text))
  } catch {
    return refusal(null, RequestError.parseError(undefined, 'the line is not JSON'))
  }
}

function checkEnvelope(parsed: unknown): Received {
  const fields = Object(parsed) as Record<string, unknown>
  const { jsonrpc, method, id = null } = fields
  const hasValidId = id === null || typeof id === 'string' || Number.isFinite(id)
  if (jsonrpc === '2.0' && typeof method === 'string' && hasValidId)
    return { message: parsed as AnyMessage }
  // Even a faulty reply is not refused, since a reply to a reply could go round for ever.
  if (method === undefined && ('result' in fields || 'error' in fields))
    return { response: parsed as AnyResponse }
  const error = RequestError.invalidRequest(
    undefined,
    'a line must hold one JSON-RPC 2.0 request or notification',
  )
  return refusal(hasValidId ? (id as JsonRpcId) : null, error)
}

function refusal(id: JsonRpcId, error: RequestError): Received {
  return { refusal: { jsonrpc: '2.0', id, error: error.toErrorResponse() } }
}

function leadingId(text: string): JsonRpcId {
  const [, digits, name] = LEADING_ID.exec(text.slice(0, 1024)) ?? []
  return digits ? Number(digits) : (name ?? null)
}

function structuralExcess(json: string): string | undefined {
  let values = 0
  let depth = 0
  let isInString = false
  for (let at = 0; at < json.length; at++) {
    const char = json[at]
    if (char === '\\') at++
    else if (char === '"') isInString = !isInString
    else if (isInString) continue
    else if (char === '}' || char === ']') depth--
    else if (char === '{' || char === '[' || char === ',') {
      if (char !== ',' && ++depth > MAX_DEPTH)
        return `is nested deeper than the limit of ${MAX_DEPTH} levels`
      if (++values > MAX_VALUES) return `has more values than the limit of ${MAX_VALUES}`
    }
  }
}
