// The one definition, which the bin, its tools and the tests share.
import { readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { defineApp } from 'cordis-boot/process'
import * as api from './api.ts'
import { declarations } from './env.ts'
import * as store from './store.ts'

export const app = defineApp({
  version: createRequire(import.meta.url)('../package.json').version,
  summary: 'Take orders.',
  defaultConfig: new URL('../app.yml', import.meta.url),
  declarations,
  // It runs in other people's folders, so a fault in their `.env` matters only for our variables.
  usedVariables: ['ACME_*'],
  builtins: { store, api },
  tools: true,
  commands: {
    serve: {
      summary: 'Serve the API.',
      flags: { port: { type: 'string', short: 'p', env: 'ACME_PORT' } },
    },
    'orders import': {
      summary: 'Add one order for each line of a file.',
      args: '<file>',
      flags: { dry: { type: 'boolean', description: 'only count them' } },
      patches: [{ id: 'api', disabled: true }],
      async run({ ctx, args: [file], flags, env }) {
        const items = (await readFile(file, 'utf8')).split(/\r?\n/).filter(Boolean)
        if (!flags.dry) for (const item of items) ctx.orders.add(item)
        ctx.launcher.stdout.write(`${items.length} for ${env.ACME_DATA}\n`)
      },
    },
  },
})

// This gives `ctx.launcher.values` and `ctx.launcher.flags` their types, in every plugin.
declare module 'cordis-boot/process' {
  interface Register {
    app: typeof app
  }
}
