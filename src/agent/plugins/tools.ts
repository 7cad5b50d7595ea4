import { type Context, Service } from 'cordis'
import { settings, textList } from '../../app/plugin-settings.ts'
import { isMap } from '../../config/entry.ts'
import type { Tool } from '../contracts.ts'

export type { Tool, Tools }

declare module 'cordis' {
  interface Context {
    tools: Tools
  }
}

export const name = 'tools'
export const provide = 'tools'
export const Config = settings({
  allow(value) {
    const names = textList(value)
    const invalid = names.find((entry) => entry.slice(0, -1).includes('*'))
    if (invalid) throw new Error(`may have a * only at the end of a name, unlike "${invalid}"`)
    return names
  },
})

/** The service `tools`. cordis makes `this.ctx` the context of the plugin that calls it. */
class Tools extends Service {
  /** @internal */
  readonly registered = new Map<string, Tool>()

  /** Offers `tool` to the model until the calling plugin stops, or the returned function is called. */
  register<Input = Record<string, unknown>>(tool: Tool<Input>): () => void {
    const { name, description, inputSchema } = tool
    const isDescribed = typeof name === 'string' && name && typeof description === 'string'
    if (!isDescribed || !isMap(inputSchema) || typeof tool.run !== 'function')
      throw new TypeError('a tool needs a name, a description, an inputSchema and a run function')
    if ('~standard' in inputSchema && Object.getPrototypeOf(inputSchema) !== Object.prototype)
      throw new TypeError(`the inputSchema of ${name} must be plain JSON Schema`)
    if (this.registered.has(name)) throw new Error(`a tool named ${name} is already registered`)

    return this.ctx.effect(() => {
      const removed = new AbortController()
      const run: Tool['run'] = (input, call) => {
        removed.signal.throwIfAborted()
        const signal = AbortSignal.any([call.signal, removed.signal])
        return tool.run(input as Input, { ...call, signal })
      }
      this.registered.set(name, { name, description, inputSchema, run })
      return () => {
        this.registered.delete(name)
        removed.abort(new Error(`the tool ${name} has been removed`))
      }
    })
  }
}

/** Provides the service `tools`, and lets the tools under `allow` run without permission. */
export function apply(ctx: Context, { allow }: { allow: string[] }): void {
  const { registered } = new Tools(ctx, 'tools')
  ctx.on('agent/list-tools', ({ tools }) => void tools.push(...registered.values()))
  ctx.on('agent/is-allowed', (tool) =>
    allow.some((entry) =>
      entry.endsWith('*') ? tool.startsWith(entry.slice(0, -1)) : tool === entry,
    ),
  )
}
