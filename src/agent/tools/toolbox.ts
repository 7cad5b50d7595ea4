import type { Context } from 'cordis'
import { attempt, describeCause } from '../../report/cause.ts'
import { mapSecrets } from '../../report/secrets/data.ts'
import { type Redactor, redactorOf } from '../../report/secrets/redactor.ts'
import { unlessAborted } from '../abort.ts'
import type { Frontend, ShownCall, Tool, ToolCall, ToolList } from '../contracts.ts'
import { cut, parseArguments } from '../text.ts'

const MAX_NAME_LENGTH = 64
const MAX_RESULT_LENGTH = 200_000
/** Not "by the user", since a timeout or a signal cancels a turn too. */
const CANCELLED = 'the turn was cancelled'

/** One session's tools: it offers them to the model, and runs those that the user permits. */
export class Toolbox {
  readonly sessionId: string
  readonly #ctx: Context
  readonly #alwaysAllowed = new WeakSet<Tool>()
  /** The tools of the latest request, by the names that the model was given. */
  readonly #tools = new Map<string, Tool>()

  constructor(ctx: Context, sessionId: string) {
    this.#ctx = ctx
    this.sessionId = sessionId
  }

  /** The current tools of the config and of the session, under names that models accept. */
  async list(frontend: Frontend, signal: AbortSignal): Promise<ToolList<Omit<Tool, 'run'>>> {
    const shared: ToolList = { tools: [], instructions: [] }
    const own: ToolList = { tools: [], instructions: [] }
    // Two lists, so that the order does not depend on which servers start first.
    const listed = Promise.all([
      frontend.addTools?.(own),
      this.#ctx.parallel('agent/list-tools', shared),
    ])
    await unlessAborted(listed, signal)
    this.#tools.clear()
    const tools = [...shared.tools, ...own.tools].map((tool) => {
      const name = this.#unusedName(tool.name)
      this.#tools.set(name, tool)
      return { name, description: tool.description, inputSchema: tool.inputSchema }
    })
    return { tools, instructions: [...own.instructions, ...shared.instructions] }
  }

  /** Returns the text for the model, also for a call that failed. */
  async run(call: ToolCall, frontend: Frontend, signal: AbortSignal): Promise<string> {
    if (signal.aborted) return `Error: ${CANCELLED}`
    const redactor = redactorOf(this.#ctx)
    const tool = this.#tools.get(call.name)
    const input = parseArguments(call.arguments)
    // A model's own ids may repeat within a session.
    const id = `call-${crypto.randomUUID()}`
    const name = tool?.name ?? call.name
    const shown = maskKnownSecrets({ id, name, input: input ?? call.arguments }, redactor)
    await frontend.show({ type: 'call', ...shown })

    let status: 'completed' | 'failed' = 'completed'
    let result: string
    try {
      if (!tool) throw new Error(`there is no tool named ${call.name}`)
      if (!input) throw new Error(`the arguments are not a JSON object: ${call.arguments}`)
      await assertValid(input, tool.inputSchema)
      signal.throwIfAborted()
      if (!this.#alwaysAllowed.has(tool) && !this.#ctx.bail('agent/is-allowed', name)) {
        const permission = await unlessAborted(frontend.askPermission(shown, signal), signal)
        if (permission === 'refused') throw new Error('the user refused this call')
        if (permission === 'always') this.#alwaysAllowed.add(tool)
      }
      await frontend.show({ type: 'status', id, status: 'in_progress' })
      signal.throwIfAborted()
      const running = tool.run(input, { signal, sessionId: this.sessionId })
      const value = await unlessAborted(Promise.resolve(running), signal)
      result = typeof value === 'string' ? value : (JSON.stringify(value) ?? '')
    } catch (error) {
      status = 'failed'
      result = signal.aborted ? CANCELLED : describeCause(error)
    }
    await frontend.show({ type: 'status', id, status, output: cutToLimit(redactor.mask(result)) })
    return cutToLimit(status === 'failed' ? `Error: ${result}` : result)
  }

  #unusedName(wanted: string): string {
    // Gemini refuses a name that starts with a digit.
    const safeName = wanted.replace(/[^\w-]/g, '_').replace(/^\d/, '_$&')
    for (let number = 1; ; number++) {
      const suffix = number > 1 ? `_${number}` : ''
      const name = safeName.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix
      if (!this.#tools.has(name)) return name
    }
  }
}

/**
 * The user must see all that they permit. So a value that only looks like a secret is not masked:
 * the model could hide a command in it.
 */
function maskKnownSecrets({ id, name, input }: ShownCall, redactor: Redactor): ShownCall {
  const mask = redactor.exactMasker({ showsCommands: true })
  function maskScalar(value: unknown): unknown {
    const masked = mask(String(value))
    return masked === String(value) ? value : masked
  }
  return { id, name: mask(name), input: mapSecrets(input, maskScalar) }
}

/** If the validator cannot read the schema, the tool must check the input itself. */
async function assertValid(input: object, schema: object): Promise<void> {
  const { CfWorkerJsonSchemaValidator: Validator } =
    await import('@modelcontextprotocol/client/validators/cf-worker')
  // The validator writes to the schema that it is given.
  const result = attempt(() => new Validator().getValidator(structuredClone(schema))(input))
  if (result?.valid === false) throw new Error(`invalid arguments: ${result.errorMessage}`)
}

function cutToLimit(result: string): string {
  return cut(result, MAX_RESULT_LENGTH, `at the limit of ${MAX_RESULT_LENGTH} characters`)
}
