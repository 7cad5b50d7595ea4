/** The loader's form of `!!js`, which it evaluates when the entry starts. */
export interface Expression {
  __jsExpr: string
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function isExpression(value: unknown): value is Expression {
  return isMap(value) && '__jsExpr' in value
}
