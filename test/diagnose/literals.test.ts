// A preview must refuse a bad literal beside an expression, and never a config that boots.
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { previewBoot } from '../../src/tools/check/preview.ts'
import { bootApp, project } from '../support/app.ts'
import { install } from '../support/scratch.ts'

const SCHEMAS = {
  zod: 'z.object({ host: z.string(), size: z.number() })',
  valibot: 'v.object({ host: v.string(), size: v.number() })',
  schemastery: 'S.object({ host: S.string().required(), size: S.number().required() })',
  byHand: `{ '~standard': { validate: (value) =>
    value.host?.trim() ? { value } : { issues: [{ message: 'no host', path: ['host'] }] } } }`,
  refined: `z.object({ host: z.string().optional(), size: z.number() })
    .refine(({ host, size }) => host || size > 9, { path: ['size'] })`,
  union: `z.discriminatedUnion('host', [
    z.object({ host: z.undefined(), size: z.string() }),
    z.object({ host: z.literal('db.test'), size: z.number() })])`,
}

async function verdicts(schema, config) {
  const dir = project({
    'cordis.yml': `- name: ./db.mjs\n- { name: ./api.mjs, inject: [db], config: ${config} }`,
    'db.mjs': `export const apply = (ctx) => {
      process.env.SHOP_HOST = 'db.test'
      ctx.provide('db', { host: 'db.test' })
    }`,
    'api.mjs': `import { z } from 'zod'
      import * as v from 'valibot'
      import S from 'schemastery'
      export const Config = ${SCHEMAS[schema]}
      export const apply = () => {}`,
  })
  install(dir, 'zod', 'valibot', 'schemastery')
  onTestFinished(() => void delete process.env.SHOP_HOST)
  const { problems } = await previewBoot({ config: join(dir, 'cordis.yml'), resolveFrom: [] }, 3e4)
  const errors = problems.filter(({ severity }) => severity === 'error')
  return { preview: errors.map(({ message }) => message), boot: (await bootApp(dir)).codes }
}

const FAILS = { preview: [expect.stringMatching(/\(at size\)$/)], boot: ['plugin-config-invalid'] }

it.each(['zod', 'valibot', 'schemastery'])('refuses a bad literal under %s', async (schema) => {
  expect(await verdicts(schema, '{ host: !!js process.env.SHOP_HOST, size: big }')).toEqual(FAILS)
})

it('refuses a missing key beside an expression that needs a service', async () => {
  expect(await verdicts('zod', '{ host: !!js ctx.db.host, tags: [!!js ctx.db] }')).toEqual(FAILS)
})

it.each(Object.keys(SCHEMAS))('passes what boots under %s', async (schema) => {
  expect(await verdicts(schema, '{ host: !!js process.env.SHOP_HOST, size: 1 }')).toEqual({
    preview: [],
    boot: [],
  })
})
