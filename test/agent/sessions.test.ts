import {
  appendFileSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  utimesSync,
} from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { SessionStore } from '../../src/agent/acp/store.ts'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as echo from '../../src/agent/plugins/echo.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { Redactor } from '../../src/report/secrets/redactor.ts'
import { projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { startBin } from '../support/spawn.ts'
import {
  callingModel,
  connect,
  testServer,
  historyModel,
  jsonLines,
  modelOf,
  start,
  toolOf,
  until,
} from './support.ts'

async function agentIn(
  stateFolder,
  plugins = [historyModel().plugin],
  config = {},
  capabilities = {},
) {
  const app = await start([...plugins, [acp, config]], { stateFolder })
  const client = await connect(app.stdin, app.stdout, capabilities)
  const list = async (params = {}) => (await client.agent.request('session/list', params)).sessions
  return { ...app, ...client, list }
}

const fileOf = (folder, { sessionId }) => join(folder, 'sessions', `${sessionId}.jsonl`)

it('loads a session with all that was shown, and goes on from there', async () => {
  const folder = scratch()
  const plugins = () => [callingModel(), [tools, { allow: ['*'] }], toolOf('look', () => 'seen')]
  const first = await agentIn(folder, plugins())
  const { sessionId, ask } = await first.session()
  await ask('look')
  const second = await agentIn(folder, plugins())
  const loaded = await second.session({ sessionId }, 'session/load')
  const asked = { sessionUpdate: 'user_message_chunk', content: { type: 'text', text: 'look' } }
  expect(second.updates).toEqual([{ sessionId, update: asked }, ...first.updates])
  await loaded.ask('look')
  const made = second.updates.filter(({ update }) => update.sessionUpdate === 'tool_call')
  expect(new Set(made.map(({ update }) => update.toolCallId)).size).toBe(2)
})

it('resumes in silence, lists by folder, and deletes', async () => {
  const folder = scratch()
  const first = await agentIn(folder)
  const [one, empty] = [await first.session(), await first.session({ cwd: folder })]
  await one.ask('a\nmore')
  expect(await first.list({ cwd: folder })).toMatchObject([{ sessionId: empty.sessionId }])
  const second = await agentIn(folder)
  expect(await second.list()).toEqual([
    { sessionId: one.sessionId, cwd: process.cwd(), title: 'a', updatedAt: expect.any(String) },
  ])
  await expect(second.list({ cursor: 'x' })).rejects.toMatchObject({ code: -32602 })
  await second.session({ sessionId: empty.sessionId }, 'session/load')
  const resumed = await second.session(
    { sessionId: one.sessionId, mcpServers: undefined },
    'session/resume',
  )
  expect([second.updates.length, (await resumed.ask('b')).text]).toEqual([
    0,
    '[a\nmore|[a\nmore]|b]',
  ])
  for (const sessionId of [one.sessionId, '../x']) {
    await second.agent.request('session/delete', { sessionId })
    await expect(second.session({ sessionId }, 'session/load')).rejects.toMatchObject({
      code: -32002,
    })
  }
})

it("keeps its files private, and free of the environment's secrets", async () => {
  vi.stubEnv('SHOP_TOKEN', 'hunter2-"quoted"')
  const folder = scratch()
  const one = await (
    await agentIn(folder, [
      callingModel(),
      [tools, { allow: ['*'] }],
      toolOf('look', (input) => input),
    ])
  ).session()
  await one.ask(`look=${JSON.stringify({ a: 'hunter2-"quoted"' })}`)
  expect(readFileSync(fileOf(folder, one), 'utf8')).not.toContain('hunter2')
  expect(
    [fileOf(folder, one), join(folder, 'sessions')].map((path) => statSync(path).mode & 0o777),
  ).toEqual([0o600, 0o700])
})

it('loses only the damaged part of a turn, and refuses a later version', async () => {
  const folder = scratch()
  const { session } = await agentIn(folder)
  const one = await session()
  for (const prompt of 'ab') await one.ask(prompt)
  const file = fileOf(folder, one)
  truncateSync(file, statSync(file).size - 9)
  const reopen = () => session({ sessionId: one.sessionId }, 'session/resume')
  await (await reopen()).ask('c')
  appendFileSync(file, '\n{"cordisSession":1,"turn":{"prompt":"x","updates":[],"exchange":[1]}}')
  appendFileSync(file, '\n{"cordisSession":1,"turn":{"prompt":"refused","updates":[]}}')
  appendFileSync(file, '\n{"cordisSession":1,"turn":{"prompt":7,"updates":[]}}')
  appendFileSync(file, '\n{"turnId":"lost","part":{"updates":[],"answer":{"content":"x"}}}')
  expect((await (await reopen()).ask('d')).text).toBe('[a|[a]|b||c|[a|[a]|b||c]|d]')
  appendFileSync(file, '\n{"cordisSession":3}')
  await expect(reopen()).rejects.toThrow('upgrade cordis-boot')
})

it('opens a session of version 1', async () => {
  const sessionId = '00000000-0000-4000-8000-000000000000'
  const folder = scratch({
    [`sessions/${sessionId}.jsonl`]: readFileSync(
      join(projectRoot, 'fixtures/released/session.jsonl'),
    ),
  })
  const one = await (await agentIn(folder)).session({ sessionId }, 'session/load')
  expect((await one.ask('b')).text).toBe('[what time is it?|Noon.|b]')
})

/** Answers with the messages that it was given. */
const reportingModel = () =>
  modelOf(async function* (messages) {
    yield JSON.stringify(messages.slice(0, -1))
  })

async function historyOf(folder, sessionId) {
  const agent = await agentIn(folder, [reportingModel()])
  const one = await agent.session({ sessionId }, 'session/load')
  const shown = agent.updates.map(({ update }) => update)
  return { shown, messages: JSON.parse((await one.ask('?')).text) }
}

it('opens all of a session that c8d95e4 saved, also after it has gone on', async () => {
  vi.stubEnv('OPENAI_API_KEY', 'ollama')
  const sessionId = crypto.randomUUID()
  const saved = readFileSync(join(projectRoot, 'fixtures/released/session-1.jsonl'), 'utf8')
  const folder = scratch({ [`sessions/${sessionId}.jsonl`]: saved })
  const turns = jsonLines(saved.replaceAll('***{OPENAI_API_KEY:6}', 'ollama')).slice(1)
  const exchanges = turns.flatMap(({ turn }) => turn.exchange)
  const { shown, messages } = await historyOf(folder, sessionId)
  expect(messages).toEqual(exchanges)
  expect(shown.map(({ content, title, status }) => content?.text ?? title ?? status)).toEqual([
    expect.stringMatching(/^what is in the settings\?.*buy milk/s),
    'Look it up.',
    'settings',
    'in_progress',
    'completed',
    'It has one token.',
    'how do I start ollama?',
    'Run ollama serve.',
  ])
  expect((await historyOf(folder, sessionId)).messages.slice(0, -1)).toEqual([
    ...exchanges,
    { role: 'user', content: '?' },
  ])
})

it('has saved the prompt and each finished call of a turn that never ends', async () => {
  const folder = scratch()
  const hang = vi.fn(() => new Promise(() => {}))
  const plugins = [
    callingModel(),
    [tools, { allow: ['*'] }],
    toolOf('look', () => 'seen'),
    toolOf('hang', hang),
  ]
  const one = await (await agentIn(folder, plugins)).session()
  void one.ask('look look hang').catch(() => {})
  await until(() => expect(hang).toHaveBeenCalled())
  const { shown, messages } = await historyOf(folder, one.sessionId)
  const call = { id: 'same', name: 'look', arguments: '', result: 'seen' }
  expect(messages).toEqual([
    { role: 'user', content: 'look look hang', steps: [{ content: '', calls: [call, call] }] },
    { role: 'assistant', content: '' },
  ])
  expect(shown.filter(({ status }) => status === 'completed')).toHaveLength(2)
})

it('replays attachments as resources, with no secret saved from a blob', async () => {
  vi.stubEnv('SHOP_TOKEN', 'hunter2-token')
  const folder = scratch()
  const uri = 'file:///shop/.env'
  const blocks = [
    { type: 'text', text: 'read' },
    { type: 'resource_link', name: 'a', uri },
    { type: 'resource', resource: { uri, text: 'milk' } },
  ]
  const blob = Buffer.from('A=hunter2-token').toString('base64')
  const one = await (await agentIn(folder, [[echo, { quiet: true }]])).session()
  const { text } = await one.ask([...blocks, { type: 'resource', resource: { uri, blob } }])
  const { shown, messages } = await historyOf(folder, one.sessionId)
  expect(shown.slice(0, 4).map(({ content }) => content)).toEqual([
    ...blocks,
    { type: 'resource', resource: { uri, text: 'A=***' } },
  ])
  expect(messages[0].content).toBe(text)
})

it("gives the model a call's secret back, and never the editor", async () => {
  vi.stubEnv('SHOP_TOKEN', 'hunter2-"quoted"')
  const folder = scratch()
  const plugins = [callingModel(), [tools, { allow: ['*'] }], toolOf('look', ({ a }) => a)]
  const one = await (await agentIn(folder, plugins)).session()
  const input = JSON.stringify({ a: 'hunter2-"quoted"' })
  await one.ask(`look=${input}`)
  const { shown, messages } = await historyOf(folder, one.sessionId)
  expect(messages[0].steps[0].calls).toMatchObject([
    { arguments: input, result: 'hunter2-"quoted"' },
  ])
  expect(JSON.stringify(shown)).not.toContain('hunter2')
})

it("gives the model back a secret of the editor's MCP server", async () => {
  const folder = scratch()
  const mcpServers = [{ ...testServer(), env: [{ name: 'SHOP_TOKEN', value: 'hunter2-hunter2' }] }]
  const { sessionId, ask } = await (await agentIn(folder)).session({ mcpServers })
  await ask('use hunter2-hunter2')
  expect(readFileSync(join(folder, `sessions/${sessionId}.jsonl`), 'utf8')).not.toContain('hunter2')
  const later = await agentIn(folder, [reportingModel()])
  const reopened = await later.session({ sessionId, mcpServers }, 'session/resume')
  expect((await reopened.ask('?')).text).toContain('use hunter2-hunter2')
})

it('stores nothing when it is told not to, and says once when it cannot', async () => {
  const folder = scratch()
  const off = await agentIn(folder, undefined, { saveSessions: false })
  const { sessionId, ask } = await off.session()
  await ask('a')
  await expect(off.session({ sessionId }, 'session/load')).rejects.toMatchObject({ code: -32002 })
  await off.agent.request('session/delete', { sessionId })
  expect([
    off.initialized.agentCapabilities.loadSession,
    await off.list(),
    readdirSync(folder),
  ]).toEqual([false, [], []])
  writeFiles(folder, { sessions: 'a file' })
  const blocked = await agentIn(folder)
  await (await blocked.session()).ask('a')
  expect([blocked.seen.warnings, await blocked.list()]).toEqual([
    [expect.stringContaining('not saved in full')],
    [],
  ])
})

/** The first line of a turn. */
const turn = (text, turnId = text.slice(0, 9)) => ({
  cwd: '/',
  title: 't',
  turnId,
  part: { prompt: [{ type: 'text', text }], updates: [] },
})

describe('the store is bounded', () => {
  const idOf = (n) => String(n).padStart(36, '0')

  it('in each file, which loses its oldest turns', () => {
    const store = new SessionStore(scratch(), new Redactor(), {
      fileBytes: 1000,
      totalBytes: 1e6,
      sessions: 9,
    })
    for (let n = 0; n < 50; n++) store.add(idOf(1), turn(`p${n}`))
    expect(store.read(idOf(1)).at(-1).prompt[0].text).toBe('p49')
    expect(store.read(idOf(1)).length).toBeLessThan(15)
    store.add(idOf(1), turn('x'.repeat(780)))
    expect(store.read(idOf(1))).toHaveLength(1)
    expect(() => store.add(idOf(1), turn('x'.repeat(1000)))).toThrow('larger than the limit')
  })

  it('but never loses the start of the running turn', () => {
    const limits = { fileBytes: 1000, totalBytes: 1e6, sessions: 9 }
    const store = new SessionStore(scratch(), new Redactor(), limits)
    for (const prompt of ['old'.repeat(100), 'new']) store.add(idOf(1), turn(prompt))
    const show = () =>
      store.add(idOf(1), {
        turnId: 'new',
        part: { updates: [{ type: 'text', text: 'x'.repeat(300) }] },
      })
    show()
    show()
    expect(show).toThrow('larger than the limit')
    expect(store.read(idOf(1))).toMatchObject([{ prompt: [{ text: 'new' }], updates: [{}, {}] }])
    expect(store.list()).toMatchObject([{ title: 't' }])
  })

  it('in all, where the empty sessions go first and then the oldest', () => {
    const folder = scratch({ 'notes.txt': '', [`${idOf(9)}.jsonl`]: 'damaged' })
    const store = new SessionStore(folder, new Redactor(), {
      fileBytes: 1e6,
      totalBytes: 1e6,
      sessions: 3,
    })
    expect(store.list()).toEqual([])
    for (const n of [1, 2, 3, 4, 5]) {
      store.add(idOf(n), n === 3 ? { cwd: '/' } : turn('p'))
      utimesSync(join(folder, `${idOf(n)}.jsonl`), n, n)
    }
    expect(store.list().map(({ sessionId }) => Number(sessionId))).toEqual([5, 4, 2])
  })
})

it('offers setup only to a client with a terminal, and tells each session of an echo once', async () => {
  const methodsFor = async (capabilities) =>
    (await agentIn(undefined, [echo], { offerSetup: true }, capabilities)).initialized.authMethods
  expect(await methodsFor({ auth: { terminal: true } })).toMatchObject([
    { type: 'terminal', args: ['--setup'] },
  ])
  expect(await methodsFor({})).toEqual([])
  const one = await (await agentIn(undefined, [echo])).session()
  expect([(await one.ask('a')).text, (await one.ask('b')).text]).toEqual([
    expect.stringContaining('no model is configured'),
    'b',
  ])
})

it.each([
  ['no model', echo, true, { auth: { terminal: true } }, -32000],
  ['an older client', echo, true, { _meta: { 'terminal-auth': true } }, -32000],
  ['a client with no terminal', echo, true, {}, 'opened'],
  ['a bin with no set-up', echo, false, { auth: { terminal: true } }, 'opened'],
  [
    'an echo that was chosen',
    [echo, { quiet: true }],
    true,
    { auth: { terminal: true } },
    'opened',
  ],
])('a first session with %s', async (_, model, offerSetup, capabilities, outcome) => {
  const { session } = await agentIn(undefined, [model], { offerSetup }, capabilities)
  expect(
    await session().then(
      () => 'opened',
      ({ code }) => code,
    ),
  ).toBe(outcome)
})

it("reopens a thread after SIGKILL, from a folder that a project's .env does not choose", async () => {
  const [HOME, cwd] = [
    scratch(),
    scratch({ '.env': 'CORDIS_STATE_DIR=./state\nXDG_STATE_HOME=/tmp' }),
  ]
  const launch = async (env = {}) => {
    const app = startBin('cordis-acp-agent', [], { cwd, env: { HOME, ...env } })
    return { ...app, ...(await connect(app.child.stdin, app.child.stdout)) }
  }
  const first = await launch()
  const { sessionId, ask } = await first.session()
  await ask('remember me')
  first.child.kill('SIGKILL')
  expect((await (await launch()).session({ sessionId }, 'session/load')).said()).toBe('remember me')
  expect(
    readdirSync(join(HOME, '.local/state/cordis-boot/cordis-acp-agent/sessions')),
  ).toHaveLength(1)
  const replay = await launch({
    CORDIS_SNAPSHOT: 'replay',
    CORDIS_SNAPSHOT_FILE: join(projectRoot, 'fixtures/released/recording.jsonl'),
  })
  expect(replay.initialized.agentCapabilities.loadSession).toBe(false)
})

it('shows a refused turn again, and keeps it from the model', async () => {
  const folder = scratch()
  const refusing = modelOf(async function* () {
    yield 'no'
    return 'refusal'
  })
  const { sessionId, ask } = await (await agentIn(folder, [refusing])).session()
  await ask('a')
  const loaded = await (await agentIn(folder)).session({ sessionId }, 'session/load')
  expect([loaded.said(), (await loaded.ask('b')).text]).toEqual(['no', '[b]'])
})

describe('a saved secret', () => {
  const id = crypto.randomUUID()
  const storeWith = (folder, variables, values = []) =>
    new SessionStore(folder, new Redactor(() => [{ variables: Object.entries(variables), values }]))
  const promptOf = (store, withSecrets) => store.read(id, { withSecrets })[0].prompt[0].text

  it.each([
    ['a plain word', { API_KEY: 'ollama' }, 'ollama', 'ollama'],
    ['a key', { API_KEY: 'sk-0123456789' }, 'sk-0123456789', '***'],
    ['a key in base64', { API_KEY: 'sk-012345678' }, btoa('sk-012345678'), '***'],
    ["a URL's password", { DB_URL: 'postgres://me:Pa55-word@db/shop' }, 'Pa55-word', '***'],
  ])('that is %s comes back, and no later value in its place', (_, variables, secret, shown) => {
    const folder = scratch()
    const store = storeWith(folder, variables)
    store.add(id, turn(`use ${secret} ***{API_KEY:6}`, 'a'))
    expect(readFileSync(join(folder, `${id}.jsonl`), 'utf8')).not.toContain(secret)
    const rotated = storeWith(folder, { API_KEY: variables.API_KEY?.replace(/.$/, 'x') })
    expect([promptOf(store, true), promptOf(store, false), promptOf(rotated, true)]).toEqual(
      [secret, shown, '***'].map((text) => `use ${text} ***{API_KEY:6}`),
    )
  })

  it('that overlaps another stays masked', () => {
    const store = storeWith(scratch(), {}, ['first-and-shared', 'shared-and-last'])
    store.add(id, turn('use first-and-shared-and-last', 'a'))
    expect(promptOf(store, true)).toBe('use ***')
  })

  it('that no variable holds comes back too, and the text after it cannot ask for another', () => {
    const folder = scratch()
    const store = storeWith(folder, { PIN_KEY: 'open' }, ['in-the-config'])
    store.add(id, turn('in-the-config{PIN_KEY:4}', 'a'))
    expect(promptOf(store, true)).toBe('in-the-config{PIN_KEY:4}')
    expect(promptOf(storeWith(folder, { PIN_KEY: 'open' }), true)).toBe('***{PIN_KEY:4}')
  })
})
