import { type Problem, problem } from '../../report/problem.ts'
import type { Fault } from '../entry.ts'

/** Far above real use, but low enough for a quick refusal. docs/limits.md lists them. */
export const CONFIG_LIMITS = {
  fileBytes: 4 << 20,
  /** The size of one file once its aliases are expanded. */
  expandedBytes: 16 << 20,
  nesting: 100,
  includeDepth: 32,
  /** In all files together. */
  entries: 10_000,
} as const

/** The size that each value counts for, on top of its text. */
const VALUE_BYTES = 16

/** The first item that passes a limit. An alias is cheap to parse, but the loader copies its value. */
export function findOversized(
  items: readonly unknown[],
): { index: number; fault: Fault } | undefined {
  let bytesLeft: number = CONFIG_LIMITS.expandedBytes

  function measure(value: unknown, depth: number): string | undefined {
    bytesLeft -= VALUE_BYTES + (typeof value === 'string' ? value.length : 0)
    if (bytesLeft < 0)
      return `expands, through its aliases, past the limit of ${CONFIG_LIMITS.expandedBytes >> 20} MiB`
    if (depth > CONFIG_LIMITS.nesting)
      return `contains itself, or nests past the limit of ${CONFIG_LIMITS.nesting} levels`
    if (typeof value !== 'object' || value === null) return
    for (const [key, inner] of Object.entries(value)) {
      bytesLeft -= key.length
      const excess = measure(inner, depth + 1)
      if (excess) return excess
    }
  }

  for (const [index, item] of items.entries()) {
    const excess = measure(item, 1)
    if (excess) return { index, fault: { code: 'config-limit', text: excess } }
  }
}

export function tooManyEntries(file: string): Problem {
  const message = `the config passes the limit of ${CONFIG_LIMITS.entries} entries`
  return problem('config-limit', { message, position: { file } })
}
