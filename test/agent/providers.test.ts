// Loopback endpoints that hold the rules of real providers.
import { describe, expect, it } from 'vitest'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as openai from '../../src/agent/plugins/openai.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import {
  answers,
  calls,
  connect,
  delta,
  deltaOf,
  endpoint,
  event,
  start,
  streams,
  toolOf,
} from './support.ts'

const refuses = (status, error) => (response) =>
  response
    .writeHead(status)
    .end(JSON.stringify({ error: typeof error === 'string' ? { message: error } : error }))
const CALL = deltaOf({
  tool_calls: [{ index: 0, id: 'a', function: { name: 'look', arguments: '{}' } }],
})
const STOP = delta('ok', 'stop')

async function chat(handlers, more = [toolOf('look', () => 'seen')], settings = {}) {
  const { baseUrl, requests } = await endpoint(...[handlers].flat())
  const app = await start([
    [openai, { baseUrl, model: 'm', retries: 0, ...settings }],
    [tools, { allow: ['*'] }],
    acp,
    ...more,
  ])
  const one = await (await connect(app.stdin, app.stdout, { session: { notices: {} } })).session()
  const sent = (role) => requests.at(-1).body.messages.filter((message) => message.role === role)
  return {
    ask: (prompt) => one.ask(prompt).then(({ text }) => text),
    requests,
    sent,
    warnings: app.seen.warnings,
  }
}

describe('what came with an assistant message goes back with it', () => {
  it('for DeepSeek, also on an answer that had none', async () => {
    let count = 0
    const deepSeek = (response, { messages }) => {
      if (messages.some((one) => one.role === 'assistant' && one.reasoning_content === undefined))
        return refuses(
          400,
          'The reasoning_content in the thinking mode must be passed back to the API.',
        )(response)
      if (++count === 1) return refuses(503, 'busy')(response)
      streams(
        deltaOf({ reasoning_content: 'think ' }),
        deltaOf({ reasoning_content: `${count}`, role: 'assistant' }),
        STOP,
      )(response)
    }
    const { ask, sent } = await chat(deepSeek)
    await expect(ask('a')).rejects.toThrow('busy')
    for (const prompt of 'bc') await ask(prompt)
    expect(sent('assistant').map((one) => one.reasoning_content)).toEqual(['', 'think 2'])
  })

  it('for OpenRouter, with each block in one piece, and for fields that we have never heard of', async () => {
    const text = (piece) =>
      deltaOf({
        reasoning: 'x',
        channel: 'c',
        reasoning_details: [{ type: 'reasoning.text', index: 0, ...piece }],
      })
    const sealed = { type: 'reasoning.encrypted', index: 0, data: 'abc' }
    const last = deltaOf({
      reasoning_details: [sealed, sealed],
      extra_content: { a: 1 },
      other: null,
    })
    const { ask, sent } = await chat([
      streams(
        text({ text: 'a', signature: '' }),
        text({ text: 'b' }),
        text({ text: '', signature: 's' }),
        last,
        CALL,
        STOP,
      ),
      answers('ok'),
    ])
    await ask('a')
    expect(sent('assistant')).toEqual([
      {
        role: 'assistant',
        content: 'ok',
        tool_calls: [expect.anything()],
        reasoning: 'xxx',
        channel: 'c',
        extra_content: { a: 1 },
        reasoning_details: [
          { type: 'reasoning.text', index: 0, text: 'ab', signature: 's' },
          sealed,
          sealed,
        ],
      },
    ])
  })

  it('unless the server refuses that field', async () => {
    const strict = (response, body) => {
      const field = ['stream_options', 'reasoning_content'].find((name) =>
        JSON.stringify(body).includes(name),
      )
      ;(field
        ? refuses(422, `Extra inputs are not permitted: ${field}`)
        : streams(deltaOf({ reasoning_content: 'r' }), STOP))(response)
    }
    const { ask, requests } = await chat(strict)
    for (const prompt of 'abc') expect(await ask(prompt)).toBe('ok')
    expect(requests).toHaveLength(5)
  })

  it("for Ollama and vLLM, and a longer field's name in an error does not take it away", async () => {
    const thinks = streams(deltaOf({ reasoning: 'one ' }), deltaOf({ reasoning: 'two' }), STOP)
    const { ask, sent, requests } = await chat([thinks, refuses(400, 'bad reasoning_effort')])
    await ask('a')
    await expect(ask('b')).rejects.toThrow('bad reasoning_effort')
    expect([requests.length, sent('assistant')[0].reasoning]).toEqual([2, 'one two'])
  })

  it('and the refusal is read whole, though its line is shortened', async () => {
    const late = refuses(400, `${'and so on '.repeat(50)}stream_options is unknown`)
    expect(await (await chat([late, answers('ok')])).ask('a')).toBe('ok')
  })

  it('up to a limit', async () => {
    const { ask } = await chat(streams(...Array(6).fill(deltaOf({ blob: 'x'.repeat(3_000_000) }))))
    await expect(ask('a')).rejects.toThrow('longer than the limit')
  })
})

it.each([
  [
    { provider_name: 'Azure', raw: '{"error":{"message":"no such deployment"}}' },
    '(Azure: no such deployment)',
  ],
  [{ raw: { message: 'overloaded' } }, '(Provider returned error: overloaded)'],
])('gives the cause behind OpenRouter: %j', async (metadata, text) => {
  const { ask } = await chat(refuses(400, { message: 'Provider returned error', metadata }))
  await expect(ask('a')).rejects.toThrow(text)
})

it.each([
  [401, 'no', -32000],
  [403, 'forbidden', -32000],
  [400, { message: 'not valid', details: [{ reason: 'API_KEY_INVALID' }] }, -32000],
  [400, { message: 'no', code: 'invalid_api_key' }, -32000],
  [400, "Invalid schema for function 'login': api_key is required", -32603],
  [403, 'flagged by moderation', -32603],
])('gives %i %j the code %i', async (status, message, code) => {
  await expect((await chat(refuses(status, message))).ask('a')).rejects.toMatchObject({ code })
})

it('gives OpenAI schemas that it takes', async () => {
  const schema = { properties: { a: { anyOf: [{ type: 'array' }], default: { type: 'array' } } } }
  const { ask, requests } = await chat(answers('ok'), [toolOf('t', () => '', schema)])
  await ask('a')
  expect(requests[0].body.tools[0].function.parameters).toEqual({
    type: 'object',
    properties: { a: { anyOf: [{ type: 'array', items: {} }], default: { type: 'array' } } },
  })
})

describe('a model with a small context', () => {
  const FULL = {
    message: 'the request exceeds the available context size, try increasing it',
    type: 'exceed_context_size_error',
  }
  const small = (response, { messages }) => {
    if (JSON.stringify(messages).length > 4000) return refuses(400, FULL)(response)
    ;(messages.at(-1).role === 'tool' ? answers('done') : calls('look', {}))(response)
  }

  it('lasts 50 turns with tools, and says once that it forgets', async () => {
    let looks = 0
    const { ask, warnings, requests, sent } = await chat(small, [
      toolOf('look', () => `seen ${++looks}`),
    ])
    for (let turn = 1; turn <= 50; turn++) expect(await ask(`prompt ${turn}`)).toBe('done')
    expect([looks, warnings]).toEqual([50, [expect.stringContaining('oldest turns are left out')]])
    expect(sent('user').at(-2).content).toBe('prompt 49')
    expect(requests.length).toBeLessThan(115)
  })

  it('refuses a prompt that is too large alone, and keeps the history', async () => {
    const { ask, sent, warnings } = await chat(small)
    await ask('first')
    await expect(ask('x'.repeat(5000))).rejects.toThrow(
      "too large for the model's context, even with no history",
    )
    await ask('third')
    expect([sent('user').map(({ content }) => content), warnings]).toEqual([['first', 'third'], []])
  })

  it("gets as much of a tool's result as fits", async () => {
    const { ask, sent, warnings } = await chat(small, [toolOf('look', () => 'y'.repeat(20_000))])
    expect(await ask('a')).toBe('done')
    expect([sent('tool')[0].content, warnings]).toEqual([
      expect.stringMatching(/^y{2000,}\n\[cut/),
      [expect.stringContaining('was cut')],
    ])
  })

  it.each([
    refuses(400, "This model's maximum context length is 8192 tokens."),
    refuses(400, 'prompt is too long: 210000 tokens > 200000 maximum'),
    refuses(400, 'The input token count (9) exceeds the maximum number of tokens allowed (8).'),
    refuses(
      400,
      "You passed 9000 input tokens. However, the model's context length is only 8192 tokens.",
    ),
    refuses(500, 'Context size has been exceeded.'),
    refuses(413, 'Request too large'),
    streams(event({ error: { message: 'Your input exceeds the context window of this model' } })),
  ])('is known by the words of other servers too: %#', async (full) => {
    const { ask, sent } = await chat([answers('ok'), full, answers('ok')])
    for (const prompt of 'ab') await ask(prompt)
    expect(sent('user')).toHaveLength(1)
  })

  it('is noticed once when the server cuts in silence, and not when it counts honestly', async () => {
    const ollama = (response, { messages }) => {
      const usage = {
        prompt_tokens: Math.min(4096, Math.ceil(JSON.stringify(messages).length / 5)),
      }
      streams(STOP, event({ choices: [], usage }), event('[DONE]'))(response)
    }
    const { ask, warnings } = await chat(ollama)
    await ask('some words here '.repeat(1000))
    expect(warnings).toEqual([])
    for (let turn = 0; turn < 2; turn++) await ask('some words here '.repeat(1500))
    expect(warnings).toEqual([expect.stringMatching(/only 4096 tokens.*OLLAMA_CONTEXT_LENGTH/)])
  })
})

it('remembers the prompt and the call of a turn that failed, but not a prompt that was refused', async () => {
  const { ask, requests } = await chat([
    refuses(400, 'no'),
    calls('look', {}),
    refuses(400, 'no'),
    answers('ok'),
  ])
  for (const prompt of ['poison', 'do it']) await expect(ask(prompt)).rejects.toThrow('no')
  await ask('continue')
  expect(
    requests
      .at(-1)
      .body.messages.slice(1)
      .map(({ content }) => content),
  ).toEqual(['do it', '', 'seen', '(no answer)', 'continue'])
})

it('cuts only the long results of a turn', async () => {
  const two = deltaOf({
    tool_calls: ['long', 'short'].map((name, index) => ({
      index,
      id: name,
      function: { name, arguments: '{}' },
    })),
  })
  const tooLong = refuses(400, { code: 'context_length_exceeded', message: 'too long' })
  const { ask, sent } = await chat(
    [streams(two, delta(undefined, 'tool_calls')), tooLong, answers('ok')],
    [toolOf('long', () => 'x'.repeat(50_000)), toolOf('short', () => 'seen')],
  )
  await ask('a')
  expect(sent('tool').map(({ content }) => content.length)).toEqual([expect.closeTo(25_000, -3), 4])
})

it('sets a warning off from the answer, for an editor that shows no notices', async () => {
  const usage = event({ choices: [], usage: { prompt_tokens: 300 } })
  const { baseUrl } = await endpoint(streams(STOP, usage))
  const app = await start([[openai, { baseUrl, model: 'm' }], acp])
  const { ask } = await (await connect(app.stdin, app.stdout)).session()
  expect((await ask('some words here '.repeat(1500))).text).toMatch(/^ok\n\nWarning: /)
})
