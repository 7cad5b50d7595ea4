import { defineEnv, field } from 'cordis-boot/env'

export const declarations = defineEnv({
  prefix: 'ACME_',
  variables: {
    ACME_PORT: field.integer({ default: 3000, min: 0, max: 65535 }),
    ACME_DATA: field.path({ default: 'orders.jsonl', description: 'The file of orders' }),
    ACME_TOKEN: field.text({ optional: true, description: 'If set, each request must bring it' }),
  },
})
