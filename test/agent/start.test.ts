import { existsSync } from 'node:fs'
import { basename, join } from 'node:path'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as chat from '../../src/agent/plugins/chat.ts'
import * as echo from '../../src/agent/plugins/echo.ts'
import * as mcp from '../../src/agent/plugins/mcp.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { assertFrontEnd } from '../../src/agent/serve.ts'
import { bootForTest } from '../../src/test/index.ts'
import { install, scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'
import { modelOf, toolOf, until } from './support.ts'

/** From the source, in place of the built files that the names resolve to. */
const importOurs = async (url) => ({ acp, chat, echo, mcp, tools })[basename(url, '.js')]
const builtins = {
  'own-tool': toolOf('a', String),
  'own-model': { ...modelOf(String), inject: ['launcher'] },
  'asks-model': { inject: ['model'], apply() {} },
  'reads-stdin': { inject: ['launcher'], apply() {} },
}
const ours = (name, more?) => ({ name: `cordis-boot/agent/${name}`, ...more })
const MISSING = { message: expect.stringContaining('the config has no front end') }

async function bootEntries(entries, options?) {
  const config = join(
    install(scratch({ 'app.json': JSON.stringify(entries) }), 'cordis-boot'),
    'app.json',
  )
  const app = await bootForTest(config, { builtins, import: importOurs, ...options })
  onTestFinished(() => app.stop())
  return app
}

describe('a config with no front end', () => {
  it.each([
    [[ours('echo')]],
    [[ours('chat', { disabled: true }), ours('tools'), ours('echo')]],
    [[{ name: 'cordis:group', group: true, config: [ours('echo')] }]],
  ])('stops the start: %j', async (entries) => {
    await expect(bootEntries(entries)).rejects.toMatchObject(MISSING)
  })

  it.each([
    ['a plugin of its own', [ours('echo'), ours('tools'), { name: 'cordis:own-tool' }], {}],
    ['a bin of its own', [ours('echo')], { name: 'shop' }],
  ])('starts where %s may ask the model', async (_, entries, options) => {
    expect((await bootEntries(entries, options)).problems()).toEqual([])
  })

  it.each([{}, { command: 'ask' }])(
    'starts in an app whose command asks the model: %j',
    async (call) => {
      const folder = install(scratch({ 'app.json': JSON.stringify([ours('echo')]) }), 'cordis-boot')
      const run = ({ ctx }) => (ctx.model ? 0 : 1)
      const definition = { defaultConfig: join(folder, 'app.json'), commands: { ask: { run } } }
      const app = await bootForTest(definition, { import: importOurs, ...call })
      onTestFinished(() => app.stop())
      expect([call.command && (await app.launcher.exited), app.problems()]).toEqual([
        call.command && 0,
        [],
      ])
    },
  )

  const inAgentBin = async (entries) =>
    assertFrontEnd((await bootEntries(entries, { name: 'cordis-stdio-agent' })).ctx)

  it.each([
    [[{ name: 'cordis:own-model' }]],
    [[ours('echo'), ours('tools'), { name: 'cordis:own-tool' }]],
    [[ours('mcp', { config: { name: 'a', command: 'true' } })]],
  ])('stops an agent bin, whoever wrote its plugins: %j', async (entries) => {
    await expect(inAgentBin(entries)).rejects.toMatchObject(MISSING)
  })

  it.each(['asks-model', 'reads-stdin'])('is not one with the plugin %s', async (name) => {
    await expect(inAgentBin([ours('echo'), { name: `cordis:${name}` }])).resolves.toBeUndefined()
  })
})

it('stops the start at a second front end', async () => {
  await expect(bootEntries([ours('chat'), ours('acp'), ours('echo')])).rejects.toThrow(
    'the front end chat reads stdin already',
  )
})

it("records in a test by its own variables, and never by the shell's", async () => {
  const file = join(scratch(), 'rec.jsonl')
  const env = { CORDIS_SNAPSHOT: 'record', CORDIS_SNAPSHOT_FILE: file }
  async function chatOnce(options?) {
    const { launcher } = await bootEntries([ours('chat'), ours('echo')], options)
    let answer = ''
    launcher.stdout.on('data', (text) => (answer += text))
    launcher.stdin.write('hello\n')
    await until(() => expect(answer).toBe('hello\n'))
  }

  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  await chatOnce()
  expect(existsSync(file)).toBe(false)
  vi.unstubAllEnvs()
  await chatOnce({ env })
  expect(existsSync(file)).toBe(true)
})

it.each([
  ['DB_PASSWORD=abc#123', 0],
  ['OPENAI_ORG_ID=abc#123', 0],
  ['OPENAI_MODEL=abc#123', 1],
])("in a stranger's folder whose .env has %s, an agent exits %i", async (line, status) => {
  const cwd = scratch({ '.env': line })
  expect(await runBin('cordis-stdio-agent', [], { cwd, input: 'hi\n' })).toMatchObject({ status })
})
