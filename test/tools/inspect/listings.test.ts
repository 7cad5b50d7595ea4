// A listing shows only the values that are known to be safe.
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { createApp, envOf } from '../../../src/app/app.ts'
import { importDeclarations } from '../../../src/app/declarations.ts'
import { commandLineSecrets } from '../../../src/app/invocation.ts'
import { describeDeclarations } from '../../../src/env/declarations/describe.ts'
import { defineEnv, field } from '../../../src/env/index.ts'
import { describeApp } from '../../../src/tools/inspect/resolve.ts'
import { snapshotRoutes } from '../../../src/tools/inspect/serve/http.ts'
import { declarationsTier } from '../../../src/tools/inspect/tiers/environment.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { runCli } from '../../support/cli.ts'
import { declare, enterProject, fast, full, variablesOf } from './support.ts'

isolateProcessEnv()

const FILES = {
  'cordis.yml': '[]',
  'cordis.env.mjs': declare(`{ variables: {
    QUIET: field.flag({ default: false }),
    COLOUR: field.text(), HOOK: field.text(), GAME_TOKEN: field.text({ secret: false, default: 'hat' }),
  } }`),
  '.env': 'STRIPE_SKEY=S3cret-old\nSWITCH=S3cret-low\nCOLOUR=red\nHOOK=/x/${STRIPE_SKEY}\n',
  '.env.local': 'STRIPE_SKEY=S3cret-new\nSWITCH=Off\nPORT=65535\nPIN=123456\nCORDIS_BANNER=full\n',
}

it('withholds an undeclared value, what it shadows, and what is made from it', async () => {
  enterProject(FILES)
  const complete = await full()
  expect(variablesOf(complete).QUIET.value).toBe('false')
  for (const snapshot of [complete, await fast()]) {
    expect(variablesOf(snapshot)).toMatchObject({
      STRIPE_SKEY: { origin: { line: 1 }, shadowed: [{ line: 1 }] },
      SWITCH: { value: 'Off' },
      PORT: { value: '65535' },
      COLOUR: { value: 'red' },
      CORDIS_BANNER: { value: 'full' },
      CORDIS_APP_NAME: { value: 'cordis-boot' },
    })
    expect(JSON.stringify(snapshot.environment)).not.toMatch(/S3cret|"123456"/)
  }
})

it.each(['status', 'status --json', 'explain', 'explain *', 'explain --json'])(
  '%s gives its name alone',
  async (command) => {
    enterProject(FILES)
    const { stdout } = await runCli(...command.split(' '))
    expect(stdout).toContain('STRIPE_SKEY')
    expect(stdout).not.toContain('S3cret')
  },
)

it('shows it to someone who names it on the command line, and not over HTTP', async () => {
  enterProject(FILES)
  expect((await runCli('explain', 'STRIPE')).stdout).toMatch(/S3cret-new\n.*S3cret-old\n/)
  const explain = snapshotRoutes(full)['/api/v1/environment/explain']
  const { status, body } = await explain(new URLSearchParams('name=STRIPE_SKEY'))
  expect(status).toBe(200)
  expect(JSON.stringify(body)).not.toContain('S3cret')
})

it('withholds a value whose name is a slip for that of a declared secret', async () => {
  const declarations = declare('{ variables: { SHOP_SIGN: field.text({ secret: true }) } }')
  enterProject({ 'cordis.yml': '[]', 'cordis.env.mjs': declarations, '.env': 'SHOP_SING=4821' })
  expect((await runCli('explain', 'SHOP_SING')).stdout).toMatch(/^SHOP_SING +\.env:1 +\(withheld/)
})

it('shows a value from the command line that is declared to be no secret', async () => {
  enterProject(FILES)
  const { stdout } = await runCli('explain', 'GAME_TOKEN', '--env', 'GAME_TOKEN=thimble')
  expect(stdout).toMatch(/^GAME_TOKEN +command line +thimble$/m)
  const app = createApp({ name: 'game', call: { args: [], flags: { token: 'thimble' } } })
  const options = { flags: { token: { type: 'string', env: 'GAME_TOKEN' } } }
  const declarations = defineEnv({ variables: { GAME_TOKEN: field.text({ secret: false }) } })
  expect(commandLineSecrets({ app, options }, declarations)).toEqual([])
  expect(commandLineSecrets({ app, options }, undefined)).toEqual(['thimble'])
})

it('credits each default to the bin or to the bundle that declares it', async () => {
  const dir = enterProject({
    'cordis.yml': '- bundle: ./extra',
    'extra/cordis.patch.yml': '',
    'extra/cordis.env.mjs': declare('{ variables: { THEIRS: field.integer({ default: 2 }) } }'),
  })
  const declarations = defineEnv({ variables: { OURS: field.integer({ default: 1 }) } })
  const app = createApp({ name: 'shop', declarations })
  const imported = await importDeclarations(app)
  const described = describeDeclarations(imported.declarations)
  const found = { env: envOf(app, imported), declarations: declarationsTier(app, described) }
  const { OURS, THEIRS } = variablesOf(await describeApp(app, found))
  expect(OURS.origin).toEqual({ layer: 'default', constant: 'the bin' })
  expect(THEIRS.origin).toEqual({ layer: 'default', file: join(dir, 'extra/cordis.env.mjs') })
})
