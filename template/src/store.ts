import { appendFileSync, existsSync, readFileSync } from 'node:fs'
import type { Context } from 'cordis'

export interface Orders {
  list(): string[]
  add(item: string): void
}

// This gives `ctx.orders` its type, in every plugin.
declare module 'cordis' {
  interface Context {
    orders: Orders
  }
}

export const provide = 'orders'

/** Keeps one order on each line of a file. */
export function apply(ctx: Context, { file }: { file: string }): void {
  const lines = (): string[] => (existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [])
  ctx.provide('orders', {
    list: () => lines().flatMap((line) => (line ? [JSON.parse(line) as string] : [])),
    add: (item) => appendFileSync(file, `${JSON.stringify(item)}\n`),
  })
}
