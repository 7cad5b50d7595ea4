// What a plugin in another package imports. It also gives `ctx.orders` and `ctx.launcher` their types.
export type { app } from './app.ts'
export type { Orders } from './store.ts'
