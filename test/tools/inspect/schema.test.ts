import { describe, expect, it } from 'vitest'
import { project } from '../../support/app.ts'
import { runCli } from '../../support/cli.ts'
import { install } from '../../support/scratch.ts'

describe('cordis-boot schema', () => {
  const declarations = `import { defineEnv, field } from 'cordis-boot/env'
    export default defineEnv({ variables: { SHOP_PORT: field.integer({ default: 80 }) } })`

  it.each([
    [[], '"SHOP_PORT"'],
    [['--format', 'example'], 'SHOP_PORT=80'],
    [['--format=markdown'], '| `SHOP_PORT` |'],
  ])('prints %j', async (flags, text) => {
    install(project({ 'cordis.env.mjs': declarations }), 'cordis-boot')
    expect(await runCli('schema', ...flags)).toEqual({
      status: 0,
      stdout: expect.stringContaining(text),
      stderr: '',
    })
  })

  it('reports a missing declarations file', async () => {
    project({})
    expect(await runCli('schema')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^cordis-boot: cordis.env.mjs: does not exist; create it/),
    })
  })
})
