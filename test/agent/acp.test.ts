import { describe, expect, it, vi } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import * as acp from '../../src/agent/plugins/acp.ts'
import * as echo from '../../src/agent/plugins/echo.ts'
import {
  connect,
  historyModel,
  initialize,
  jsonLines,
  modelOf,
  request,
  start,
  until,
} from './support.ts'

async function served(model = historyModel().plugin, capabilities?) {
  const app = await start([model, acp])
  return { ...app, ...(await connect(app.stdin, app.stdout, capabilities)) }
}

const repliesTo = async (input) =>
  jsonLines((await (await start([echo, acp])).finish(input)).stdout)

describe('initialize', () => {
  it('advertises only what it does', async () => {
    const [{ result }] = await repliesTo(initialize(1))
    expect(result).toEqual({
      protocolVersion: 1,
      agentInfo: { name: 'agent', version: manifest.version },
      agentCapabilities: {
        loadSession: false,
        promptCapabilities: { embeddedContext: true },
        mcpCapabilities: { http: true },
        sessionCapabilities: { close: {} },
      },
      authMethods: [],
    })
  })

  it.each([0, 99])(
    'offers its own version to a client that asks for %i',
    async (protocolVersion) => {
      expect(await repliesTo(request(1, 'initialize', { protocolVersion }))).toMatchObject([
        { result: { protocolVersion: 1 } },
      ])
    },
  )
})

describe('a prompt', () => {
  it('streams text, links and embedded text through the model', async () => {
    const { session, updates } = await served([echo, { quiet: true }])
    const answer = await (
      await session()
    ).ask([
      { type: 'text', text: 'compare these' },
      { type: 'resource_link', name: 'a.ts', uri: 'file:///a.ts' },
      { type: 'resource', resource: { uri: 'file:///b.ts', text: 'let b' } },
    ])
    const text =
      'compare these\n[a.ts](file:///a.ts)\n<resource uri="file:///b.ts">\nlet b\n</resource>'
    expect(answer).toEqual({ stopReason: 'end_turn', text })
    expect(updates.length).toBeGreaterThan(1)
  })

  it('runs beside the prompts of other sessions, each with its own history', async () => {
    const { plugin, signals } = historyModel()
    const { session } = await served(plugin)
    const [a, b] = [await session(), await session()]
    const waiting = a.ask('wait')
    await until(() => expect(a.said()).toBe('thinking'))
    await b.cancel()
    await b.ask('1')
    expect((await b.ask('2')).text).toBe('[1|[1]|2]')
    expect(signals[0].aborted).toBe(false)
    await a.cancel()
    expect(await waiting).toEqual({ stopReason: 'cancelled', text: 'thinking' })
    expect(signals[0].aborted).toBe(true)
    expect(await a.ask('on')).toEqual({ stopReason: 'end_turn', text: '[wait|thinking|on]' })
  })

  it('waits behind the running turn of its session, and is cancelled with it', async () => {
    const { plugin, signals } = historyModel()
    const one = await (await served(plugin)).session()
    const turns = Promise.all([one.ask('wait'), one.ask('next')])
    await until(() => expect(one.said()).toBe('thinking'))
    await one.cancel()
    expect(await turns).toMatchObject([{ stopReason: 'cancelled' }, { stopReason: 'cancelled' }])
    expect(signals).toHaveLength(1)
  })

  it('is cancelled by $/cancel_request too', async () => {
    const one = await (await served()).session()
    const cancellation = new AbortController()
    const turn = one.ask('wait', { cancellationSignal: cancellation.signal })
    await until(() => expect(one.said()).toBe('thinking'))
    cancellation.abort()
    expect((await turn).stopReason).toBe('cancelled')
  })

  it('is left out of the history once refused', async () => {
    const { session } = await served(
      modelOf(async function* (messages) {
        yield String(messages.length)
        return 'refusal'
      }),
    )
    const one = await session()
    await one.ask('a')
    expect(await one.ask('b')).toEqual({ stopReason: 'refusal', text: '1' })
  })

  it('is answered although the input has ended', async () => {
    let release
    const app = await start([
      modelOf(async function* () {
        yield await new Promise((resolve) => (release = resolve))
      }),
      acp,
    ])
    app.stdin.write(
      initialize(1) + request(2, 'session/new', { cwd: process.cwd(), mcpServers: [] }),
    )
    const sessionId = await until(() => jsonLines(app.seen.stdout)[1].result.sessionId)
    const finished = app.finish(
      request(3, 'session/prompt', { sessionId, prompt: [{ type: 'text', text: 'x' }] }),
    )
    await until(() => release('late'))
    expect(jsonLines((await finished).stdout).at(-1)).toEqual({
      jsonrpc: '2.0',
      id: 3,
      result: { stopReason: 'end_turn' },
    })
  })

  it('is aborted and answered when the plugin is disposed', async () => {
    const { plugin, signals } = historyModel()
    const { session, fibers } = await served(plugin)
    const one = await session()
    const turn = one.ask('wait')
    await until(() => expect(one.said()).toBe('thinking'))
    await fibers[1].dispose()
    expect((await turn).stopReason).toBe('cancelled')
    expect(signals[0].aborted).toBe(true)
  })
})

describe('a session', () => {
  it('gives the model its id and the system prompt, and shows reasoning as thoughts', async () => {
    const model = modelOf(async function* (_messages, _signal, { sessionId, systemPrompt, think }) {
      await think('hm')
      yield `${sessionId} ${systemPrompt}`
    })
    const app = await start([model, [acp, { systemPrompt: 'Be brief.' }]])
    const { session, updates } = await connect(app.stdin, app.stdout)
    const one = await session()
    expect((await one.ask('a')).text).toBe(
      `${one.sessionId} Be brief.\n\nThe user's working folder is "${process.cwd()}".`,
    )
    expect(updates[0].update).toEqual({
      sessionUpdate: 'agent_thought_chunk',
      content: { type: 'text', text: 'hm' },
    })
  })

  it.each([
    [{ blob: btoa('let b') }, 'let b'],
    [{ blob: btoa('\xff'), mimeType: 'image/png' }, '[1 bytes of image/png, left out'],
    [{ blob: btoa('a\0') }, '[2 bytes of data, left out'],
  ])('takes the blob %j', async (blob, text) => {
    const one = await (await served(echo)).session()
    const answer = await one.ask([{ type: 'resource', resource: { uri: 'file:///a', ...blob } }])
    expect(answer.text).toContain(`<resource uri="file:///a">\n${text}`)
  })

  it('warns of an empty answer, as a notice where the client shows those', async () => {
    const silent = modelOf(async function* () {})
    const { session, updates, seen } = await served(silent, { session: { notices: {} } })
    expect(await (await session()).ask('a')).toEqual({ stopReason: 'end_turn', text: '' })
    expect(updates[0].update).toEqual({
      sessionUpdate: 'notice',
      severity: 'warning',
      title: 'Warning: the model gave an empty answer',
    })
    expect(seen.warnings).toEqual(['warning: the model gave an empty answer'])
  })

  it("gets an id of the agent's choosing", async () => {
    const one = await (await served()).session({ sessionId: 'mine' })
    expect(one.sessionId).toMatch(/^[\da-f-]{36}$/)
  })

  it('cancels its turn when it is closed, and is then unknown', async () => {
    const one = await (await served()).session()
    const turn = one.ask('wait')
    await until(() => expect(one.said()).toBe('thinking'))
    await one.close()
    expect((await turn).stopReason).toBe('cancelled')
    await expect(one.ask('a')).rejects.toMatchObject({ code: -32002 })
  })

  it('shares one limit with the others, and frees its part when it is refused or closes', async () => {
    const { session } = await served(
      modelOf(async function* (messages) {
        yield 'ok'
        if (messages.at(-1).content.startsWith('fail'))
          throw Object.assign(new Error('failed'), { code: 'invalid_request' })
      }),
    )
    const [a, b] = [await session(), await session()]
    const large = 'x'.repeat(7_000_000)
    await expect(a.ask(`fail${large}`)).rejects.toThrow('failed')
    for (const one of [a, a, b, b]) await one.ask(large)
    await expect(b.ask(large)).rejects.toThrow(
      'the open conversations are longer than the limit of 32000000 characters',
    )
    await a.close()
    expect((await b.ask(large)).text).toBe('ok')
  })

  it('is refused past the limit of their number', async () => {
    const newSession = (_, id) => request(id, 'session/new', { cwd: process.cwd(), mcpServers: [] })
    const replies = await repliesTo(
      initialize('i') + Array.from({ length: 1001 }, newSession).join(''),
    )
    expect(replies.filter(({ error }) => error)).toMatchObject([
      { id: 1000, error: { code: -32600, message: expect.stringContaining('1000 sessions') } },
    ])
  })
})

describe('an error leaves the agent serving', () => {
  it.each([
    [
      'an unknown session',
      ({ agent }) => agent.request('session/prompt', { sessionId: 'none', prompt: [] }),
      -32002,
      'not found',
    ],
    ['an unknown method', ({ agent }) => agent.request('session/fork', {}), -32601, 'session/fork'],
    [
      'a relative cwd',
      ({ session }) => session({ cwd: 'src' }),
      -32602,
      'cwd must be an absolute path',
    ],
    [
      'a system prompt',
      ({ session }) => session({ systemPrompt: { mode: 'append', content: [] } }),
      -32602,
      'takes no systemPrompt',
    ],
    ['an empty prompt', ({ one }) => one.ask([]), -32602, 'the prompt is empty'],
    [
      'an image',
      ({ one }) => one.ask([{ type: 'image', data: '', mimeType: 'image/png' }]),
      -32602,
      'image content',
    ],
    ['a model error', ({ one }) => one.ask('fail'), -32603, 'out of credit'],
  ])('%s', async (_, act, code, text) => {
    const app = await served()
    const one = await app.session()
    await app.agent.notify('session/cancel', { sessionId: 'none' })
    await expect(act({ ...app, one })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(text),
    })
    expect((await one.ask('a')).text).toMatch(/^\[(?:fail\|\|)?a\]$/)
  })

  it('an error message has its secrets masked', async () => {
    vi.stubEnv('SHOP_TOKEN', 'credit')
    await expect((await (await served()).session()).ask('fail')).rejects.toMatchObject({
      message: 'out of ***',
    })
  })

  it.each([
    ['no JSON', '{"id":', null, -32700, 'Parse error'],
    ['null', 'null', null, -32600, 'Invalid request'],
    ['a batch', `[${initialize(5).trim()}]`, null, -32600, 'batches'],
    ['no version', '{"id":5,"method":"initialize"}', null, -32600, 'Invalid request'],
    [
      'an infinite id',
      '{"jsonrpc":"2.0","id":1e999,"method":"m"}',
      null,
      -32600,
      'Invalid request',
    ],
    [
      'deep nesting',
      `{"jsonrpc":"2.0","method":"m","id":"a","params":${'['.repeat(9000) + ']'.repeat(9000)}}`,
      'a',
      -32600,
      '100 levels',
    ],
    ['too many values', `{"params":[${'{},'.repeat(20_000)}1]}`, null, -32600, 'limit of 20000'],
  ])('a line with %s', async (_, line, id, code, text) => {
    const error = { code, message: expect.stringContaining(text) }
    expect(await repliesTo(`${line}\n${initialize(1)}`)).toMatchObject([
      { id, error },
      { id: 1, result: {} },
    ])
    expect(await repliesTo(line), 'as the last line').toMatchObject([{ id, error }])
  })

  it('blank lines, stray replies, a BOM, CRLF and brackets in strings are accepted', async () => {
    vi.spyOn(console, 'error').mockImplementation(() => {})
    const strays = '\ufeff\r\n{"jsonrpc":"2.0","id":4,"result":{}}\r\n{"id":null,"error":{}}\n'
    const tricky = request(1, 'initialize', {
      protocolVersion: 1,
      _meta: { text: `"${'['.repeat(200)}` },
    })
    expect(await repliesTo(strays + tricky.trim())).toMatchObject([{ id: 1, result: {} }])
  })
})

it('exits as soon as a message passes the limit, and answers those before it', async () => {
  const app = await start([[echo, { quiet: true }], acp])
  app.stdin.write(`${initialize(1)}{"id":7,"params":"${'x'.repeat(8 << 20)}`)
  await until(() => expect(app.seen.exits).toEqual([1]))
  const { stdout, warnings } = await app.finish()
  expect(jsonLines(stdout)).toMatchObject([{ id: 1, result: {} }])
  expect(warnings).toEqual(['a message from the client is larger than the limit of 8 MiB'])
})

it('fails when its input does', async () => {
  const app = await start([echo, acp])
  await connect(app.stdin, app.stdout)
  app.stdin.emit('error', new Error('read EIO'))
  const { warnings, exits } = await app.finish()
  expect(warnings).toContain('a message from the client cannot be read: read EIO')
  expect(exits).toEqual([1])
})
