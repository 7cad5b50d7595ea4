// Gives `!!js` expressions the name `env`. The loader runs each inside `with (ctx)`, but a property
// of the context would hide a service of that name. So the expression gets a scope of its own.

import type { Context } from 'cordis'
import { type ConfigEntry, holdsExpression, isGroup, mapExpressions } from '../config/entry.ts'
import { attempt } from '../report/cause.ts'
import { beforeEvaluation, setExpressionGlobal } from './cordis/hooks.ts'
import { isEntryFiber } from './cordis/internals.ts'

const SCOPE = '$envScope'

/** Call once the loader is mounted. */
export function provideEnv(root: Context, env: object): void {
  const hasService = (ctx: Context): boolean => attempt(() => Reflect.get(ctx, 'env')) !== undefined
  setExpressionGlobal(root, SCOPE, (ctx: Context) => (hasService(ctx) ? {} : { env }))
  beforeEvaluation(root, {
    disabled: inScope,
    config(fiber, config) {
      // The loader evaluates no other config.
      const isEvaluated = isEntryFiber(fiber) && !isGroup(fiber.entry!.options as ConfigEntry)
      if (!isEvaluated || !holdsExpression(config, usesEnv)) return config
      return mapExpressions(config, ({ __jsExpr }) => ({ __jsExpr: inScope(__jsExpr) }))
    },
  })
}

function usesEnv(code: string): boolean {
  return /(?<!process\.)\benv\b/.test(code)
}

function inScope(code: string): string {
  // The line end is there in case the code ends in a `//` comment.
  return usesEnv(code) ? `with (${SCOPE}(ctx)) {${code}\n}` : code
}
