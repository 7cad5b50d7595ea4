import type { Context } from 'cordis'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { Model } from '../contracts.ts'
import { assertNothingLeaks, describeKeyOrigin, type Endpoint } from '../openai/endpoint.ts'
import { requireFrontEnd } from '../serve.ts'

export { Config } from '../openai/endpoint.ts'

export const name = 'openai'
export const inject = ['launcher']
export const provide = 'model'

/** A model behind any OpenAI-compatible chat completions endpoint. */
export function apply(ctx: Context, endpoint: Endpoint): void {
  const redactor = redactorOf(ctx)
  if (endpoint.apiKey) redactor.add(endpoint.apiKey)
  assertNothingLeaks(ctx.launcher, endpoint)
  requireFrontEnd(ctx)
  const keyOrigin = describeKeyOrigin(ctx.launcher, endpoint.apiKey)
  const hold = ctx.launcher.hold.bind(ctx.launcher)
  const lifetime = new AbortController()
  ctx.effect(() => () => lifetime.abort())
  let reply: Model['reply'] | undefined
  ctx.provide('model', {
    async *reply(messages, signal, context) {
      const { createReply } = await import('../openai/model.ts')
      reply ??= createReply({ ...endpoint, redactor, hold, keyOrigin })
      return yield* reply(messages, AbortSignal.any([signal, lifetime.signal]), context)
    },
  })
}
