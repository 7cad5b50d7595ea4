import { describe, expect, it } from 'vitest'
import * as chat from '../../src/agent/plugins/chat.ts'
import * as echo from '../../src/agent/plugins/echo.ts'
import { historyModel, host, modelOf, start, until } from './support.ts'

const quietEcho = [echo, { quiet: true }]
const piped = async (model, input, options?) => (await start([model, chat], options)).finish(input)
const modelYielding = (pieces, stop?) =>
  modelOf(async function* () {
    yield* pieces
    return stop
  })

describe('in a pipe', () => {
  it('prints only the answers, in order, and gives the model the history', async () => {
    expect(await piped(historyModel().plugin, 'a\n\n  \nb')).toEqual({
      stdout: '[a]\n[a|[a]|b]\n',
      warnings: [],
      exits: [],
    })
  })

  it.each([
    ['a BOM and CRLF', Buffer.from('\ufeffcafé one\r\nĊ two\r\n')],
    ['UTF-16LE', Buffer.from('\ufeffcafé one\r\nĊ two\r\n', 'utf16le')],
    ['UTF-16BE', Buffer.from('\ufeffcafé one\nĊ two', 'utf16le').swap16()],
  ])('reads prompts saved with %s, wherever the chunks end', async (_, bytes) => {
    const app = await start([quietEcho, chat])
    for (let at = 0; at < bytes.length; at += 7) {
      app.stdin.write(bytes.subarray(at, at + 7))
      await new Promise(setImmediate)
    }
    expect((await app.finish()).stdout).toBe('café one\nĊ two\n')
  })

  it('ends each answer with one line end, an empty answer too', async () => {
    expect((await piped(modelYielding(['a\n', '']), 'x\ny\n')).stdout).toBe('a\na\n')
    expect((await piped(modelYielding([]), 'x\ny\n')).stdout).toBe('\n\n')
  })

  it('warns of an answer with no content, and keeps reasoning out of stdout', async () => {
    const thinker = modelOf(async function* (_messages, _signal, { think }) {
      await think('hm')
      yield ' '
    })
    expect(await piped(thinker, 'x\n')).toEqual({
      stdout: ' \n',
      warnings: ['warning: the model gave an empty answer'],
      exits: [],
    })
  })

  it('exits 1 at the first model error, and sends no further prompt', async () => {
    expect(await piped(historyModel().plugin, 'a\nfail\nb\n')).toEqual({
      stdout: '[a]\n',
      warnings: ['out of credit'],
      exits: [1],
    })
  })

  it('carries on after an error when someone is typing, and keeps the failed prompt', async () => {
    expect(await piped(historyModel().plugin, 'fail\nb\n', { stdinIsTTY: true })).toMatchObject({
      stdout: '[fail||b]\n',
      exits: [],
    })
  })

  it('ends a half-printed answer before it reports a faulty model', async () => {
    const warnings = ['the model must yield strings, and yielded object']
    expect(await piped(modelYielding(['half', { text: 'x' }]), 'x\n')).toEqual({
      stdout: 'half\n',
      warnings,
      exits: [1],
    })
  })

  it.each([
    ['max_tokens', 'token limit'],
    ['refusal', 'refused'],
  ])('warns of an answer that ended with %s', async (stop, warning) => {
    expect(await piped(modelYielding(['a'], stop), 'x\n')).toEqual({
      stdout: 'a\n',
      warnings: [expect.stringContaining(warning)],
      exits: [],
    })
  })

  it('passes control characters as they are, but never to a terminal', async () => {
    const pieces = ['a\x1b', ']0;title\x07\tb\r\n\x9b2J']
    expect((await piped(modelYielding(pieces), 'x\n')).stdout).toBe(`${pieces.join('')}\n`)
    expect((await piped(modelYielding(pieces), 'x\n', { stdoutIsTTY: true })).stdout).toBe(
      'a\\u001b]0;title\\u0007\tb\n\\u009b2J\n',
    )
  })

  it('waits for a slow reader', async () => {
    const app = await start([modelYielding(['a'.repeat(1 << 20), 'b']), chat])
    app.stdout.pause()
    const finished = app.finish('x\n')
    await until(() => expect(app.stdout.writableNeedDrain).toBe(true))
    expect(app.stdout.writableLength).toBe(1 << 20)
    app.stdout.resume()
    expect((await finished).stdout.slice(-3)).toBe('ab\n')
  })

  it('fails when its input does', async () => {
    const app = await start([quietEcho, chat])
    await until(() => expect(app.stdin.readableFlowing).toBe(true))
    app.stdin.destroy(new Error('read EIO'))
    await expect(app.finish()).rejects.toThrow('read EIO')
  })
})

it('ends a pipe at a line that is not UTF-8', async () => {
  const app = await start([modelYielding(['ok']), chat])
  expect(await app.finish(Buffer.from('one\ncaf\xe9\n', 'latin1'))).toEqual({
    stdout: 'ok\n',
    warnings: ['line 2 of the input is not UTF-8; save the file as UTF-8'],
    exits: [1],
  })
})

describe('limits', () => {
  it('takes a line of 8 MiB, and refuses a longer one before it ends', async () => {
    const app = await start([modelYielding(['ok']), chat])
    app.stdin.write(`${'x'.repeat(8 << 20)}\n${'x'.repeat((8 << 20) + 1)}`)
    await until(() => expect(app.seen.exits).toEqual([1]))
    expect(app.seen).toMatchObject({
      stdout: 'ok\n',
      warnings: ['line 2 of the input is larger than the limit of 8 MiB'],
    })
  })

  it('limits the length of a conversation', async () => {
    const { warnings } = await piped(modelYielding(['ok']), `${'x'.repeat(8_000_000)}\n`.repeat(4))
    expect(warnings).toEqual([
      'the open conversations are longer than the limit of 32000000 characters; close one, or start a new one',
    ])
  })

  it('cuts off an endless answer', async () => {
    const endless = modelOf(async function* () {
      for (;;) yield ''
    })
    expect((await piped(endless, 'x\n')).warnings).toEqual([
      'the answer has more pieces than the limit of 1000000',
    ])
  })
})

describe('the plugin lifecycle', () => {
  it('serves nothing before the boot has succeeded, and can be disposed before that', async () => {
    const app = host()
    await app.ctx.plugin(echo)
    const fiber = await app.ctx.plugin(chat)
    app.stdin.write('hello\n')
    await new Promise(setImmediate)
    await fiber.dispose()
    expect(await app.finish()).toEqual({ stdout: '', warnings: [], exits: [] })
  })

  it('aborts the model call when disposed, and sends no further prompt', async () => {
    const { plugin, signals } = historyModel()
    const app = await start([plugin, chat])
    app.stdin.write('wait\nnext\n')
    await until(() => expect(app.seen.stdout).toBe('thinking'))
    await app.fibers[1].dispose()
    expect(signals.map((signal) => signal.aborted)).toEqual([true])
  })

  it('keeps reading when its model is replaced, and stops once the input has ended', async () => {
    const app = await start([modelYielding(['old']), chat])
    await app.fibers[0].dispose()
    const next = await app.ctx.plugin(modelYielding(['new']))
    await app.fibers[1].await()
    expect((await app.finish('x\n')).stdout).toBe('new\n')
    await next.dispose()
    await app.ctx.plugin(modelYielding(['newer']))
    await app.fibers[1].await()
    expect((await app.finish()).stdout).toBe('new\n')
  })
})

describe('echo', () => {
  it('answers with the prompt, and says once how to configure a model', async () => {
    const seen = await piped(echo, ' two  words 🙂\nmore\n')
    expect(seen.stdout).toBe(' two  words 🙂\nmore\n')
    expect(seen.warnings).toEqual([expect.stringContaining('set OPENAI_MODEL')])
  })

  it.each([
    [echo, { quiet: 'yes' }, 'quiet must be true or false'],
    [echo, { quite: true }, '"quite" is not a setting; did you mean "quiet"?'],
    [echo, { colour: true }, '"colour" is not a setting; this plugin takes quiet'],
    [echo, 'quiet', 'it must be a map of settings'],
    [echo, [], 'it must be a map of settings'],
    [chat, { colour: true }, 'this plugin takes systemPrompt, maxTurnRequests'],
  ])('reports an invalid setting (%#)', (plugin, config, message) => {
    expect(plugin.Config['~standard'].validate(config).issues).toEqual([
      { message: expect.stringContaining(message) },
    ])
  })
})
