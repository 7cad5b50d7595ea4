// Runs `!!js` expressions as far as that is possible with no plugin started.

import { interpolate } from '@cordisjs/plugin-loader'
import { Context } from 'cordis'
import type { App } from '../../app/app.ts'
import { unboxInstances } from '../../config/instances.ts'
import { GIVEN_SERVICES } from '../../diagnose/rules/services.ts'
import { type LoadedEnv, typedEnv } from '../../env/loaded.ts'

const READS_CONTEXT = Symbol('reads the context')

/** What each part of a check works from. */
export interface CheckInput {
  app: App
  env: LoadedEnv
  /**
   * Evaluates the expressions in a value of an entry that has these injects. If one throws, or reads
   * the context, which only a real start fills, the value stays as it is written.
   */
  evaluate: (written: unknown, injects?: string[]) => { value: unknown; readsContext?: boolean }
}

export type Evaluate = CheckInput['evaluate']

/** Of the launcher, only the command is known, and only if the check was given one. */
export function evaluatorFor(env: LoadedEnv, command: string | undefined): Evaluate {
  const ctx = new Context()
  const variables = typedEnv(env)
  const launcher = new Proxy(Object.create(null), {
    get(_, key) {
      if (key === 'command' && command !== undefined) return command
      throw READS_CONTEXT
    },
  })
  const otherNames: PropertyKey[] = ['ctx', 'env', ...GIVEN_SERVICES]
  return (written, injects = []) => {
    // The loader runs an expression inside `with (scope)`.
    const scope = new Proxy(
      {},
      {
        has: (_, name) => name in ctx || otherNames.includes(name),
        get(_, name) {
          // A service that is called `env` hides the variables.
          if (name === 'env' && !injects.includes(name)) return variables
          if (name === 'launcher') return launcher
          if (name !== Symbol.unscopables) throw READS_CONTEXT
        },
      },
    )
    try {
      return { value: unboxInstances(interpolate(scope, written)) }
    } catch (error) {
      return { value: written, readsContext: error === READS_CONTEXT }
    }
  }
}
