import type { Problem } from '../report/problem.ts'
import { type EnvOrigin, originPosition } from './layers.ts'
import { ProblemList } from './problem-list.ts'

type ValueInUse = readonly [name: string, { value: string; origin: Omit<EnvOrigin, 'layer'> }]

/**
 * dotenvx keeps such values in a file, and gives the decrypted ones to the command that it runs.
 */
export function stillEncrypted(variables: readonly ValueInUse[]): Problem[] {
  const problems = new ProblemList()
  for (const [name, { value, origin }] of variables) {
    if (!value.startsWith('encrypted:')) continue
    problems.add({
      code: 'env-encrypted',
      severity: 'warning',
      message: `${name} is still encrypted`,
      hint: 'start the app through the tool that decrypts it, such as "dotenvx run --"',
      position: originPosition(origin),
    })
  }
  return problems.all()
}
