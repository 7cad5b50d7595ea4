import type { Context } from 'cordis'
import { attempt, describeCause } from '../../report/cause.ts'
import { mapSecrets } from '../../report/secrets/data.ts'
import { type Redactor, redactorOf } from '../../report/secrets/redactor.ts'
import { unlessAborted } from '../abort.ts'
import type { Frontend, Offer, ShownCall, Tool, ToolCall, ToolDescription } from '../contracts.ts'
import { parseArguments } from '../text.ts'

const MAX_NAME_LENGTH = 64
const MAX_RESULT_LENGTH = 200_000
/** Not "by the user", since a timeout or a signal cancels a turn too. */
const CANCELLED = 'the turn was cancelled'

/** One session's tools: it offers them to the model, and runs those that the user permits. */
export class Toolbox {
  readonly #ctx: Context
  readonly #sessionId: string
  readonly #alwaysAllowed = new WeakSet<Tool>()
  /** By the name that the model was given. */
  #offered = new Map<string, Tool>()
  /** A session that is opened again goes on counting. */
  callsShown = 0

  constructor(ctx: Context, sessionId: string) {
    this.#ctx = ctx
    this.#sessionId = sessionId
  }

  /** The tools of this moment, under names that models accept. */
  async offer(
    frontend: Frontend,
    signal: AbortSignal,
  ): Promise<{ tools: ToolDescription[]; instructions: string[] }> {
    const [shared, own]: [Offer, Offer] = [
      { tools: [], instructions: [] },
      { tools: [], instructions: [] },
    ]
    await unlessAborted(
      Promise.all([frontend.offer?.(own), this.#ctx.parallel('agent/offer', shared)]),
      signal,
    )
    this.#offered = new Map()
    for (const tool of [...shared.tools, ...own.tools])
      this.#offered.set(this.#freeName(tool.name), tool)
    return {
      tools: Array.from(this.#offered, ([name, { description, inputSchema }]) => ({
        name,
        description,
        inputSchema,
      })),
      instructions: [...own.instructions, ...shared.instructions],
    }
  }

  /** Gives the text for the model, whether the call worked or not. */
  async run(call: ToolCall, frontend: Frontend, signal: AbortSignal): Promise<string> {
    if (signal.aborted) return `Error: ${CANCELLED}`
    const redactor = redactorOf(this.#ctx)
    const tool = this.#offered.get(call.name)
    const input = parseArguments(call.arguments)
    // A model's own ids may repeat within a session.
    const id = `call-${++this.callsShown}`
    const whole = { id, name: tool?.name ?? call.name, input: input ?? call.arguments }
    const shown = withoutKnownSecrets(whole, redactor)
    await frontend.show({ type: 'call', ...shown })

    let status: 'completed' | 'failed' = 'completed'
    let result: string
    try {
      if (!tool) throw new Error(`there is no tool named ${call.name}`)
      if (!input) throw new Error(`the arguments are not a JSON object: ${call.arguments}`)
      await assertValid(input, tool.inputSchema)
      await this.#assertPermitted(tool, shown, frontend, signal)
      await frontend.show({ type: 'status', id, status: 'in_progress' })
      signal.throwIfAborted()
      const running = tool.run(input, { signal, sessionId: this.#sessionId })
      const value = await unlessAborted(Promise.resolve(running), signal)
      result = typeof value === 'string' ? value : (JSON.stringify(value) ?? '')
    } catch (error) {
      status = 'failed'
      result = signal.aborted ? CANCELLED : describeCause(error)
    }
    await frontend.show({ type: 'status', id, status, output: shortened(redactor.mask(result)) })
    return shortened(status === 'failed' ? `Error: ${result}` : result)
  }

  async #assertPermitted(
    tool: Tool,
    call: ShownCall,
    frontend: Frontend,
    signal: AbortSignal,
  ): Promise<void> {
    signal.throwIfAborted()
    if (this.#alwaysAllowed.has(tool) || this.#ctx.bail('agent/is-allowed', tool.name)) return
    const permission = await unlessAborted(frontend.askPermission(call, signal), signal)
    if (permission === 'refused') throw new Error('the user refused this call')
    if (permission === 'always') this.#alwaysAllowed.add(tool)
  }

  #freeName(wanted: string): string {
    const plain = wanted.replace(/[^\w-]/g, '_')
    for (let number = 1; ; number++) {
      const suffix = number > 1 ? `_${number}` : ''
      const name = plain.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix
      if (!this.#offered.has(name)) return name
    }
  }
}

/**
 * The user permits what they see. So nothing is hidden because it looks like a secret, or has the
 * name of one: the model could put a command there.
 */
function withoutKnownSecrets({ id, name, input }: ShownCall, redactor: Redactor): ShownCall {
  const mask = redactor.exactMasker({ showsCommands: true })
  function maskScalar(value: unknown): unknown {
    const masked = mask(String(value))
    return masked === String(value) ? value : masked
  }
  return { id, name: mask(name), input: mapSecrets(input, maskScalar) }
}

/** A schema that the validator cannot read leaves the check to the tool. */
async function assertValid(input: object, schema: object): Promise<void> {
  const { CfWorkerJsonSchemaValidator: Validator } =
    await import('@modelcontextprotocol/client/validators/cf-worker')
  // The validator writes to the schema that it is given.
  const verdict = attempt(() => new Validator().getValidator(structuredClone(schema))(input))
  if (verdict?.valid === false) throw new Error(`invalid arguments: ${verdict.errorMessage}`)
}

function shortened(result: string): string {
  if (result.length <= MAX_RESULT_LENGTH) return result
  // A copy, since a slice would keep the whole text in memory.
  const start = Buffer.from(result.slice(0, MAX_RESULT_LENGTH)).toString()
  return `${start}\n[cut at the limit of ${MAX_RESULT_LENGTH} characters]`
}
