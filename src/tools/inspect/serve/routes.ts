import type { ProblemCode } from '../../../report/codes.ts'
import { explain } from '../answers.ts'
import type { Snapshot } from '../snapshot.ts'

export interface Reply {
  status: number
  body: unknown
}

export type Routes = Record<string, (query: URLSearchParams) => Reply | Promise<Reply>>

export function refusal(status: number, code: ProblemCode, message: string, hint?: string): Reply {
  return { status, body: { error: { code, message, hint } } }
}

export function snapshotRoutes(take: () => Promise<Snapshot>): Routes {
  return {
    '/api/v1/environment': async () => ({ status: 200, body: await take() }),
    '/api/v1/environment/explain': async (query) => {
      const answer = explain(await take(), query.get('name') ?? undefined)
      if ('code' in answer) return refusal(404, answer.code, answer.message, answer.hint)
      return { status: 200, body: answer }
    },
  }
}

/** Runs `work` once at a time. Callers that arrive during a run share the next one. */
export function batched<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve()
  let next: Promise<T> | undefined
  return () =>
    (next ??= running.then(() => {
      next = undefined
      const result = work()
      running = result.catch(() => {})
      return result
    }))
}
