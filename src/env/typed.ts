// `env` in a `!!js` expression.

import { didYouMean } from '../report/suggest.ts'
import type { LoadedEnv } from './loaded.ts'

export class UndeclaredVariable extends Error {}

/** `await` and `JSON.stringify` look for these on any object. */
const PROBED_KEYS = ['then', 'toJSON']

/** The typed values. Any other name throws, since `undefined` would hide a typo. */
export function typedEnv(env: Pick<LoadedEnv, 'declared' | 'declaredNames'> | undefined): object {
  const names = env?.declaredNames ?? []
  const get = (values: object, name: string | symbol): unknown => {
    if (typeof name === 'symbol' || name in values || [...names, ...PROBED_KEYS].includes(name))
      return Reflect.get(values, name)
    const remedy = env ? 'declare it' : 'give loadEnv the declarations'
    const hint = didYouMean(name, names) ?? `${remedy}, or write process.env.${name}`
    throw new UndeclaredVariable(`env.${name} is not a declared variable; ${hint}`)
  }
  return new Proxy({ ...env?.declared.values }, { get })
}
