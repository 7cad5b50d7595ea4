import { describe, expect, it, vi } from 'vitest'
import { Conversation } from '../../src/agent/conversation.ts'
import * as openai from '../../src/agent/plugins/openai.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { describeCause } from '../../src/report/cause.ts'
import {
  answers,
  delta,
  deltaOf,
  endpoint,
  event,
  openStream,
  start,
  streams,
  toolOf,
  until,
} from './support.ts'

const refuses =
  (status, body = '', headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(body)
const hangsAfter = (text) => (response) => openStream(response).write(text)
const hangsUpAfter =
  (text, status = 200) =>
  (response) =>
    response.writeHead(status).write(text, () => response.destroy())

async function model(handlers, { systemPrompt, ...config } = {}, ...plugins) {
  const server = await endpoint(...[handlers].flat())
  const app = await start([
    [openai, { baseUrl: server.baseUrl, model: 'small', maxRetryWaitMs: 1, ...config }],
    ...plugins,
  ])
  const startConversation = () => new Conversation(app.ctx, { systemPrompt, maxTurnRequests: 5 })
  let conversation = startConversation()
  const newSession = () => void (conversation = startConversation())
  const pieces = []
  const thoughts = []
  const warnings = []
  const frontend = {
    show: async ({ type, text }) => void { text: pieces, thought: thoughts }[type]?.push(text),
    warn: async (message) => void warnings.push(message),
    askPermission: async () => 'once',
  }
  async function ask(prompt = 'hi', signal = new AbortController().signal) {
    const stop = await conversation.ask({ prompt, signal, frontend })
    return { stop, text: pieces.splice(0).join('') }
  }
  return { ...server, ...app, pieces, thoughts, warnings, ask, newSession }
}

describe('a request', () => {
  it('holds the model, the history and the key', async () => {
    const { ask, requests } = await model(answers('hello'), { apiKey: ' sk-test-0001\n' })
    await ask('a')
    await ask('b')
    const messages = [
      { role: 'user', content: 'a' },
      { role: 'assistant', content: 'hello' },
      { role: 'user', content: 'b' },
    ]
    expect(requests[1].headers.authorization).toBe('Bearer sk-test-0001')
    expect(requests[1].body).toEqual({
      model: 'small',
      stream: true,
      stream_options: { include_usage: true },
      messages,
    })
  })

  it.each([
    ['', '/v1/chat/completions'],
    ['/', '/v1/chat/completions'],
    ['/chat/completions', '/v1/chat/completions'],
    ['?api-version=1', '/v1/chat/completions?api-version=1'],
  ])('needs no key, and finds the path from /v1%s', async (ending, url) => {
    const { baseUrl, requests } = await endpoint(answers('hello'))
    await (await model([], { baseUrl: baseUrl + ending, apiKey: '' })).ask()
    expect(requests[0].url).toBe(url)
    expect(requests[0].headers).not.toHaveProperty('authorization')
  })

  it('is closed when the turn is cancelled', async () => {
    const { ask, pieces, requests } = await model(hangsAfter(delta('so far')))
    const turn = new AbortController()
    const asked = ask('hi', turn.signal)
    await until(() => expect(pieces).toEqual(['so far']))
    turn.abort()
    expect(await asked).toEqual({ stop: 'cancelled', text: 'so far' })
    await requests[0].closed
  })

  it.each([
    ['the stream', hangsAfter(delta('so far'))],
    ['the wait for a retry', refuses(429, '', { 'retry-after': '500' })],
  ])('is aborted during %s when the plugin is disposed', async (_, handler) => {
    const { ask, requests, fibers } = await model(handler, { maxRetryWaitMs: 600_000 })
    const failure = ask().catch((error) => error)
    await until(() => expect(requests).toHaveLength(1))
    await fibers[0].dispose()
    expect((await failure).name).toBe('AbortError')
    await requests[0].closed
  })

  it('holds the system prompt and extra fields, but none about tools without tools', async () => {
    const extraBody = { temperature: 0, tool_choice: 'auto' }
    const { ask, requests } = await model(answers('hello'), {
      systemPrompt: 'Be brief.',
      extraBody,
    })
    await ask()
    expect(requests[0].body).toEqual({
      model: 'small',
      stream: true,
      stream_options: { include_usage: true },
      temperature: 0,
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: 'hi' },
      ],
    })
  })

  it('needs no context from a plugin that calls the model itself', async () => {
    const reply = deltaOf({ content: 'hello', reasoning: 'hm', tool_calls: [{}] })
    const { ctx } = await model(streams(reply, event('[DONE]')))
    const pieces = ctx.model.reply([{ role: 'user', content: 'hi' }], new AbortController().signal)
    let text = ''
    for await (const piece of pieces) text += piece
    expect(text).toBe('hello')
  })

  it('never follows a redirect', async () => {
    const elsewhere = await endpoint(answers('hello'))
    const { ask } = await model(refuses(307, '', { location: elsewhere.baseUrl }), {
      apiKey: 'sk-test-0002',
    })
    await expect(ask()).rejects.toThrow(
      `answered 307; its redirect to ${elsewhere.baseUrl} is not followed`,
    )
    expect(elsewhere.requests).toEqual([])
  })
})

describe('an answer', () => {
  const noise = `: ping\n\nodd: field\n${event('')}${event({ choices: [] })}`
  const whole = JSON.stringify({
    choices: [{ message: { content: 'hello' }, finish_reason: 'stop' }],
  })

  it.each([
    ['comments, usage and CRLF', streams(noise, delta('hello', 'stop').replaceAll('\n', '\r\n'))],
    ['no finish_reason', streams(event({}), delta('hel'), delta('lo'), event('[DONE]'))],
    ['no last blank line', streams(delta('hello'), 'data: [DONE]')],
    ['a last event and no line end', streams(delta('hello', 'stop').trim())],
    ['a connection left open', hangsAfter(delta('hello') + event('[DONE]'))],
    ['no content type, and a hang-up after the end', hangsUpAfter(delta('hello', 'stop'))],
    [
      'a list of parts',
      streams(delta([{ type: 'text', text: 'hel' }, null, { text: 'lo' }], 'stop')),
    ],
    ['no stream at all', refuses(200, whole, { 'content-type': 'application/json' })],
  ])('is complete with %s', async (_, handler) => {
    expect(await (await model(handler)).ask()).toEqual({ stop: 'end_turn', text: 'hello' })
  })

  it.each([
    { reasoning_content: 'hm' },
    { reasoning: 'hm' },
    { reasoning_content: 'hm', reasoning: 'hm' },
    { content: [{ type: 'thinking', thinking: [{ type: 'text', text: 'hm' }] }] },
  ])('keeps %j apart as reasoning', async (fields) => {
    const { ask, thoughts } = await model(streams(deltaOf(fields), delta('hello', 'stop')))
    expect((await ask()).text).toBe('hello')
    expect(thoughts).toEqual(['hm'])
  })

  it('survives a character that is split between packets', async () => {
    const bytes = Buffer.from(delta('a') + delta('🙂', 'stop'))
    const cut = bytes.indexOf('🙂') + 2
    let sendRest
    const { ask, pieces } = await model((response) => {
      openStream(response).write(bytes.subarray(0, cut))
      sendRest = () => response.end(bytes.subarray(cut))
    })
    const asked = ask()
    await until(() => expect(pieces).toEqual(['a']))
    sendRest()
    expect((await asked).text).toBe('a🙂')
  })

  it.each([
    [delta('no', 'length'), 'max_tokens'],
    [delta('no', 'MAX_TOKENS'), 'max_tokens'],
    [delta('no', 'content_filter'), 'refusal'],
    [delta('no', 'SAFETY'), 'refusal'],
    [delta('n', 'null') + delta('o', ''), 'end_turn'],
    ...['eos', 'eos_token', 'end_turn', 'stop_sequence', 'STOP', 'COMPLETE'].map((reason) => [
      delta('no', reason),
      'end_turn',
    ]),
    [event({ choices: [{ delta: { refusal: 'no' } }] }), 'refusal'],
  ])('says why it ended (%#)', async (last, stop) => {
    expect(await (await model(streams(last, event('[DONE]')))).ask()).toEqual({ stop, text: 'no' })
  })
})

describe('a failure is reported with its cause, and not retried', () => {
  const tooLong = 'an event longer than the limit of 4000000 characters'

  it.each([
    [
      '401',
      refuses(401, '{"error":{"message":"no key"}}'),
      'answered 401 (no key); set OPENAI_API_KEY',
    ],
    [
      '404',
      refuses(404, '{"error":"no such model"}'),
      'answered 404 (no such model); check OPENAI_MODEL',
    ],
    ['400', refuses(400, '{"message":"too long"}'), /answered 400 \(too long\); .*extraBody/],
    ['an error of another shape', refuses(422, '{"detail":[1]}'), '422 ({"detail":[1]})'],
    [
      'an endless error page',
      (response) => response.writeHead(400).write('x'.repeat(1 << 17)),
      /400 \(x{300}…\);/,
    ],
    ['an error page that is cut off', hangsUpAfter('half', 400), /answered 400;/],
    [
      'an error in the stream',
      streams(delta('a'), event({ error: { message: 'overloaded' } })),
      'reported an error: overloaded',
    ],
    [
      'an error event',
      streams('event: error\ndata: overloaded\n\n'),
      'reported an error: overloaded',
    ],
    [
      'a bare message',
      streams(event({ object: 'error', message: 'overloaded' })),
      'reported an error: overloaded',
    ],
    [
      'an error field',
      streams('error: {"message":"too long"}\n\n', event('[DONE]')),
      'an error: too long',
    ],
    [
      'an error field with no line end',
      streams(delta('a'), 'error: too long'),
      'an error: too long',
    ],
    ['an error in a list', refuses(400, '[{"error":{"message":"bad key"}}]'), /400 \(bad key\);/],
    ['a list in the stream', streams(event([{ error: { message: 'busy' } }])), 'an error: busy'],
    [
      'no quota',
      refuses(429, '{"error":{"message":"pay","code":"insufficient_quota"}}'),
      /429 \(pay\)$/,
    ],
    ['advice not to retry', refuses(503, '', { 'x-should-retry': 'false' }), /answered 503$/],
    [
      'endless tool calls',
      hangsAfter(
        deltaOf({ tool_calls: [{ function: { arguments: 'x'.repeat(1e6) } }] }).repeat(16),
      ),
      'the tool calls are longer than the limit of 16000000 characters',
    ],
    ...['abort', 'insufficient_system_resource', 'MALFORMED_FUNCTION_CALL', 7].map((reason) => [
      `the finish_reason ${reason}`,
      streams(delta('a', reason), event('[DONE]')),
      `cut off: the server ended it with finish_reason ${reason}`,
    ]),
    [
      'an error in a choice',
      streams(delta('a'), event({ choices: [{ error: { message: 'busy' } }] }), event('[DONE]')),
      /reported an error: busy$/,
    ],
    ['a missing tool call', streams(delta('a', 'tool_calls'), event('[DONE]')), 'sent no call'],
    ['an error as the finish_reason', streams(delta('a', 'error')), 'reported an error'],
    [
      'a stream that ends early',
      streams(delta('a')),
      'cut off: the stream ended before the model had finished',
    ],
    [
      'a stream that ends inside an event',
      streams(delta('a'), 'data: {"choi'),
      'cut off, or is not JSON',
    ],
    ['a hang-up', hangsUpAfter(delta('a')), 'cut off: other side closed'],
    ['an event that is not JSON', streams(event('oops')), 'not JSON: oops'],
    [
      'a web page',
      refuses(200, '<html>\n', { 'content-type': 'text/html' }),
      'sent text/html and no answer',
    ],
    ['no body', refuses(204), 'sent no content type and no answer'],
    ['an endless event', hangsAfter(`data: ${'x'.repeat(4_000_001)}`), tooLong],
    [
      'a huge whole answer',
      refuses(200, ' '.repeat(4_000_001), { 'content-type': 'application/json' }),
      tooLong,
    ],
  ])('%s', async (_, handler, message) => {
    const { ask, requests } = await model(handler)
    await expect(ask()).rejects.toThrow(message)
    expect(requests).toHaveLength(1)
    await requests[0].closed
  })

  it('a wrong key, which is masked even where the message is cut', async () => {
    const { ask } = await model(refuses(401, `${'x'.repeat(290)} sk-test-0003-abcdef`), {
      apiKey: 'sk-test-0003-abcdef',
    })
    await expect(ask()).rejects.toThrow('x ***); check apiKey in the config')
  })

  it.each([
    ['before', () => {}],
    ['inside', hangsAfter(delta('a'))],
  ])('a stall %s the stream', async (_, handler) => {
    await expect((await model(handler, { stallTimeoutMs: '200' })).ask()).rejects.toThrow(
      'stalled: it sent nothing for 0.2 s, the limit that stallTimeoutMs sets',
    )
  })

  it('a server that is not there', async () => {
    const { ask, close, port } = await model([])
    await close()
    await expect(ask()).rejects.toThrow(
      `cannot reach the model endpoint at http://127.0.0.1:${port}: connect ECONNREFUSED`,
    )
  })
})

describe('tools', () => {
  const withTool = (handlers) =>
    model(
      handlers,
      {},
      tools,
      toolOf('look', ({ at }) => `saw ${at}`),
    )
  const piece = (index, id, name, text, more?) =>
    deltaOf({ tool_calls: [{ index, id, function: { name, arguments: text }, ...more }] })
  const [A, B] = ['{"at":"a"}', '{"at":"b"}']

  it('are offered, and each call goes back with its result and what came with it', async () => {
    const extra_content = { google: { thought_signature: 'abc' } }
    const { ask, requests } = await withTool([
      streams(
        deltaOf({ content: 'Looking.', reasoning_content: '' }),
        piece(0, 'x', 'look', A, { extra_content }),
        delta(undefined, 'stop'),
      ),
      answers(''),
    ])
    await ask('one')
    await ask('two')
    const parameters = { type: 'object', properties: {} }
    expect(requests[0].body.tools).toEqual([
      { type: 'function', function: { name: 'look', description: 'A tool', parameters } },
    ])
    const call = {
      id: 'x',
      type: 'function',
      function: { name: 'look', arguments: A },
      extra_content,
    }
    expect(requests[2].body.messages).toEqual([
      { role: 'user', content: 'one' },
      { role: 'assistant', content: 'Looking.', reasoning_content: '', tool_calls: [call] },
      { role: 'tool', tool_call_id: 'x', content: 'saw a' },
      { role: 'assistant', content: '(no answer)', reasoning_content: '' },
      { role: 'user', content: 'two' },
    ])
  })

  it.each([
    ['mixed pieces', [piece(0, 'x', 'look'), piece(1, 'y', 'look', B), piece(0, null, null, A)]],
    ['an index that is always 0', [piece(0, 'x', 'look', A), piece(0, 'y', 'look', B)]],
    ['no index', [piece(undefined, 'x', 'look', A), piece(undefined, 'y', 'look', B)]],
    ['no ids', [piece(0, '', 'look', A), piece(0, '', 'look', B)]],
    [
      'repeated ids',
      [piece(0, 'x', 'look', ''), piece(0, 'x', 'look', A), piece(1, 'y', 'look', B)],
    ],
    [
      'objects as arguments',
      [piece(0, 'x', 'look', { at: 'a' }), piece(1, 'y', 'look', { at: 'b' })],
    ],
  ])('are called from a stream with %s', async (_, events) => {
    const { ask, requests } = await withTool([streams(...events, event('[DONE]')), answers('ok')])
    await ask()
    expect(requests[1].body.messages.slice(2)).toMatchObject([
      { content: 'saw a' },
      { content: 'saw b' },
    ])
  })

  it('are not run with arguments that were cut off, which go back as valid JSON', async () => {
    const cutOff = (reason) => streams(piece(0, 'x', 'look', '{"at'), delta(undefined, reason))
    const { ask, requests } = await withTool([cutOff('tool_calls'), cutOff('length')])
    expect((await ask()).stop).toBe('max_tokens')
    expect(requests.at(-1).body.messages.slice(1)).toMatchObject([
      { tool_calls: [{ function: { arguments: '{}' } }] },
      { content: 'Error: the arguments are not a JSON object: {"at' },
    ])
  })

  const NO_TOOLS = 'small does not support tools'

  it.each([
    [400, NO_TOOLS],
    [400, '"auto" tool choice requires --enable-auto-tool-choice'],
    [400, 'Function calling is not enabled for this model'],
    [400, '`tool calling` is not supported with this model'],
    [404, 'No endpoints found that support tool use'],
    [500, 'tools param requires --jinja flag'],
  ])('are left out after %i %s, and each session is told once', async (status, said) => {
    const session = [refuses(status, said), answers('ok'), answers('ok')]
    const { ask, requests, warnings, newSession } = await withTool([...session, ...session])
    for (let count = 0; count < 2; count++) {
      newSession()
      await ask()
      expect((await ask()).text).toBe('ok')
      expect(warnings.splice(0)).toEqual([
        `the chat goes on without tools, since the model endpoint answered ${status} (${said})`,
      ])
      expect(requests.slice(-3).map(({ body }) => 'tools' in body)).toEqual([true, false, false])
    }
  })

  it.each([
    ...[
      "This model's maximum context length is 8192 tokens. Please reduce the length of the messages or functions.",
      'The messages and tools take 9000 tokens, and the model supports 8192',
      'tool call validation failed',
      "Invalid schema for function 'look'",
      "Invalid 'tools': array too long. Expected an array with maximum length 128",
      "Function tools with reasoning_effort are not supported for small. Set reasoning_effort to 'none'.",
      "Tools are not supported with this model unless reasoning_effort is 'none'",
      'small does not support tools with a response_format',
      'temperature is not supported',
    ].map((said) => [`gets "${said}"`, [refuses(400, said)], said]),
    ['fails without them too', [refuses(400, NO_TOOLS), refuses(400)], '400'],
    ['finds no model', [refuses(404, 'no such model')], '404'],
    ['breaks off', Array(4).fill((response) => response.destroy()), 'gave up after 4 tries'],
  ])('are still offered after a request that %s', async (_, handlers, message) => {
    const { ask, requests, warnings } = await withTool([handlers, answers('ok')].flat())
    expect(describeCause(await ask().catch((error) => error))).toContain(message)
    await ask()
    expect(requests.at(-1).body.tools).toHaveLength(1)
    expect(warnings).toEqual([])
  })
})

describe('retries', () => {
  it.each([
    ['408', refuses(408)],
    ['409', refuses(409)],
    ['advice to retry', refuses(400, '', { 'x-should-retry': 'true' })],
    ['retry-after-ms, which wins', refuses(429, '', { 'retry-after-ms': '1', 'retry-after': '9' })],
    ['a hang-up before the headers', (response) => response.destroy()],
    ['a reset', (response) => response.socket.resetAndDestroy()],
    ['a hang-up after the headers', hangsUpAfter('')],
  ])('get past %s', async (_, handler) => {
    expect((await (await model([handler, answers('hello')])).ask()).text).toBe('hello')
  })

  it('get past 429 and 5xx', async () => {
    const past = { 'retry-after': new Date(0).toUTCString() }
    const { ask } = await model([
      refuses(429, '', { 'retry-after': '0' }),
      refuses(503, '', past),
      refuses(500),
      answers('hello'),
    ])
    expect((await ask()).text).toBe('hello')
  })

  it.each([
    [2, /502 \(busy\); gave up after 3 tries$/],
    [0, /502 \(busy\)$/],
  ])('stop after %i', async (retries, message) => {
    const { ask, requests } = await model(refuses(502, 'busy'), { retries })
    await expect(ask()).rejects.toThrow(message)
    expect(requests).toHaveLength(retries + 1)
  })

  it('come no sooner than Retry-After', async () => {
    const times = []
    const timed = (handler) => (response) => {
      times.push(performance.now())
      handler(response)
    }
    const handlers = [refuses(429, '', { 'retry-after': '0.2' }), answers('hello')].map(timed)
    const { ask } = await model(handlers, { maxRetryWaitMs: 1000 })
    await ask()
    expect(times[1] - times[0]).toBeGreaterThan(180)
  })

  it.each([['3600'], [new Date(3_600_000).toUTCString()]])(
    'are given up when Retry-After is %s, past the limit',
    async (wait) => {
      vi.spyOn(Date, 'now').mockReturnValue(0)
      await expect((await model(refuses(429, '', { 'retry-after': wait }))).ask()).rejects.toThrow(
        'answered 429; it asks to wait 3600 s',
      )
    },
  )
})

it.each([
  [{ baseUrl: ' ' }, 'baseUrl is missing: set OPENAI_BASE_URL'],
  [{ model: null }, 'model is missing: set OPENAI_MODEL'],
  [{ model: 4 }, 'model must be text'],
  [{ baseUrl: 'localhost:8080' }, 'must start with http:// or https://'],
  [{ baseUrl: '127.0.0.1/v1' }, 'must start with http:// or https://'],
  [{ baseUrl: 'http://:pw@127.0.0.1/v1' }, 'must hold no user name or password'],
  [{ apiKey: 'sk-a\nb' }, 'holds a line break'],
  [{ extraBody: [] }, 'extraBody must be a map'],
  [{ extraBody: { stream: false } }, 'extraBody must not hold "stream"'],
  [{ extraBody: { n: 2 } }, 'extraBody must not ask for several answers'],
  [{ retries: 11 }, 'retries must be a whole number from 0 to 10'],
  [{ stallTimeoutMs: '5s' }, 'stallTimeoutMs must be a whole number from 1 to 300000'],
])('refuses to start with %j', async (config, message) => {
  await expect(model([], config)).rejects.toThrow(message)
})
