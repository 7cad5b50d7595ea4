import {
  appendFileSync,
  existsSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join, resolve } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as chat from '../../src/agent/plugins/chat.ts'
import * as echo from '../../src/agent/plugins/echo.ts'
import * as replay from '../../src/agent/plugins/replay.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { scratch } from '../support/scratch.ts'
import {
  callingModel,
  choose,
  connect,
  historyModel,
  jsonLines,
  modelCalling,
  modelOf,
  refusalOf,
  start,
  testServer,
  toolOf,
  until,
} from './support.ts'

const recording = (file) => ({ env: { CORDIS_SNAPSHOT: 'record', CORDIS_SNAPSHOT_FILE: file } })
const newFile = (content?) =>
  join(scratch(content === undefined ? {} : { 'rec.jsonl': content }), 'rec.jsonl')
const sampleTurn = { cordisSnapshot: 1, run: 'r', turn: 1, prompt: 'a', answer: 'é' }
const line = (fields) => `${JSON.stringify({ ...sampleTurn, ...fields })}\n`
const counting = (count = 0) =>
  modelOf(async function* () {
    yield `answer ${++count}`
  })
const typed = async (plugins, input, options?) =>
  (await start([...plugins, chat], { stdinIsTTY: true, ...options })).finish(input)
const recorded = (file, input, model = counting()) => typed([model], input, recording(file))
const replayed = (file, input) => typed([[replay, { file }]], input)
const refusalToRecord = (file, origins?) =>
  refusalOf([counting(), chat], { ...recording(file), origins })

async function overAcp(model, options?) {
  const app = await start([model, acp], options)
  return connect(app.stdin, app.stdout)
}

describe('replay gives the recorded answers', () => {
  it('to a prompt asked twice', async () => {
    const file = newFile()
    await recorded(file, 'again\nagain\nagain\n')
    expect(await replayed(file, 'again\nagain\nagain\n')).toEqual({
      stdout: 'answer 1\nanswer 2\nanswer 3\n',
      warnings: [],
      exits: [],
    })
  })

  it('of the latest run, and still those that only an earlier run has', async () => {
    const file = newFile()
    await recorded(file, 'a\n')
    await recorded(file, 'b\n', counting(10))
    await recorded(file, 'a\n', counting(20))
    expect((await replayed(file, 'a\n')).stdout).toBe('answer 21\n')
    expect((await replayed(file, 'b\n')).stdout).toBe('answer 11\n')
  })

  it('with their errors', async () => {
    const file = newFile()
    const live = await recorded(file, 'a\nfail\nb\n', historyModel().plugin)
    expect(live.warnings).toEqual(['out of credit'])
    expect(await replayed(file, 'a\nfail\nb\n')).toEqual(live)
  })

  it('to concurrent sessions, whichever ended first', async () => {
    const file = newFile()
    const releases = []
    const live = await overAcp(
      modelOf(async function* () {
        yield await new Promise((release) => releases.push(release))
      }),
      recording(file),
    )
    const [a, b] = [await live.session(), await live.session()]
    for (const prompt of ['hi', 'more']) {
      const turns = [a.ask(prompt), b.ask(prompt)]
      await until(() => expect(releases).toHaveLength(2))
      releases.pop()(`${prompt} b`)
      await turns[1]
      releases.pop()(`${prompt} a`)
      await turns[0]
    }

    const again = await overAcp([replay, { file }])
    const [c, d, e] = [await again.session(), await again.session(), await again.session()]
    const turns = [
      await c.ask('hi'),
      await d.ask('hi'),
      await d.ask('more'),
      await c.ask('more'),
      await e.ask('hi'),
    ]
    expect(turns.map(({ text }) => text)).toEqual(['hi a', 'hi b', 'more b', 'more a', 'hi b'])
  })

  it('after a cancelled turn', async () => {
    const file = newFile()
    const live = await (await overAcp(historyModel().plugin, recording(file))).session()
    const waiting = live.ask('wait')
    await until(() => expect(live.said()).toBe('thinking'))
    await live.cancel()
    const turns = [await waiting, await live.ask('on')]
    const again = await (await overAcp([replay, { file }])).session()
    expect([await again.ask('wait'), await again.ask('on')]).toEqual(turns)
  })

  it('to a prompt whose secret was masked, without knowing the secret', async () => {
    const file = newFile()
    const input = 'is open sesame 42 or open sesame 42 safe?\nand now?\n'
    vi.stubEnv('SHOP_PASSWORD', 'open sesame 42')
    await recorded(
      file,
      input,
      modelOf(async function* () {
        yield* ['not open ses', 'ame 42']
      }),
    )
    expect(readFileSync(file, 'utf8')).not.toContain('ses')
    vi.unstubAllEnvs()
    expect((await replayed(file, input)).stdout).toBe('not ***\nnot ***\n')
  })

  it('and prefers an exact prompt to a masked one', async () => {
    const file = newFile(
      line({ prompt: '***', promptWords: 1, answer: 'masked' }) + line({ turn: 2 }),
    )
    expect((await replayed(file, 'a\n')).stdout).toBe('é\n')
  })

  it.each([
    [
      'a BOM, CRLF and blank lines',
      `\ufeff\r\n${line({}).replace('\n', '\r\n')} \r\n\ufeff${line({ run: 's', prompt: 'b' })}`,
    ],
    ['UTF-16', Buffer.from(`\ufeff${line({})}`, 'utf16le')],
    ['no last line end', line({}).trim()],
  ])('from a file with %s', async (_, content) => {
    expect(await replayed(newFile(content), 'a\n')).toEqual({
      stdout: 'é\n',
      warnings: [],
      exits: [],
    })
  })

  it.each([5, 40])(
    'from a file whose last line was cut off after %i characters, and then added to',
    async (length) => {
      const file = newFile(line({}) + line({}).slice(0, length))
      await recorded(file, 'b\n')
      const warnings = [`${file}:2: warning: this turn was cut off, and is left out`]
      expect(await replayed(file, 'a\n')).toMatchObject({ stdout: 'é\n', warnings })
      expect((await replayed(file, 'b\n')).stdout).toBe('answer 1\n')
    },
  )
})

it('replays tool calls and thoughts with the same updates, and starts and runs nothing', async () => {
  const file = newFile()
  vi.stubEnv('SHOP_TOKEN', 'hunter2hunter2')
  const run = vi.fn(() => 'it is hunter2hunter2')
  const model = modelOf(async function* (messages, _, { think, callTool }) {
    if (messages.at(-1).content === 'plain') return yield 'plain'
    await think('hm')
    yield 'Looking.'
    callTool({ id: 'a', name: 'look', arguments: '{"for":"hunter2hunter2"}' })
  })
  async function converse(plugins, mcpServers, options) {
    const app = await start(
      [...plugins, tools, toolOf('look', run), [acp, { maxTurnRequests: 3 }]],
      options,
    )
    const { session, updates, permit } = await connect(app.stdin, app.stdout)
    permit.mockImplementationOnce(choose('reject_once'))
    const one = await session({ mcpServers })
    const turns = [await one.ask('look'), await one.ask('plain')]
    const { warnings } = app.seen
    return { shown: { turns, warnings, updates: updates.map(({ update }) => update) }, permit }
  }

  const live = await converse([model], [], recording(file))
  expect(live.shown.turns[0].stopReason).toBe('max_turn_requests')
  const text = readFileSync(file, 'utf8')
  expect(text).not.toContain('hunter2')
  expect(jsonLines(text)).toMatchObject([
    { cordisSnapshot: 2, answer: 'Looking.'.repeat(3) },
    { cordisSnapshot: 2, after: 1 },
  ])

  const env = { CORDIS_SNAPSHOT: 'replay' }
  const again = await converse([[replay, { file }]], [testServer('crash')], { env })
  expect(again.shown).toEqual(live.shown)
  expect(again.permit).not.toHaveBeenCalled()
  expect(run).toHaveBeenCalledOnce()
})

describe("a tool's secret fields", () => {
  async function recordedCalls(input, run) {
    const file = newFile()
    const plugins = [callingModel(), [tools, { allow: ['a'] }], toolOf('a', run)]
    await typed(plugins, input, recording(file))
    return { file, text: readFileSync(file, 'utf8') }
  }

  it.each([
    ['a={"password":"pw12345678xyz"}', ({ password }) => `took ${password}`],
    ['a={"user":{"apiKey":["pw12345678xyz"]},"copy":"pw12345678xyz"}', String],
    ['a={"password":"pw12345678xyz', String],
    ['a={"body":"{\\"token\\":\\"pw12345678xyz\\"}"}', String],
    ['a', () => ({ name: 'ada', access_token: 'pw12345678xyz' })],
  ])('are masked wherever they recur, and still replay (%s)', async (prompt, run) => {
    const input = `${prompt}\nsay pw12345678xyz\n`
    const { file, text } = await recordedCalls(input, run)
    expect(text).not.toContain('pw12345678xyz')
    const { stdout, warnings } = await replayed(file, input)
    expect(stdout.trim().split('\n')).toHaveLength(2)
    expect(warnings.join()).not.toContain('not recorded')
  })

  it('are masked in the input alone if they may be ordinary words', async () => {
    const input = { key: 'shopping-list', pass: 1234, secret: true, count: 2 }
    const { text } = await recordedCalls(`a=${JSON.stringify(input)}\n`, ({ key }) => key)
    const [{ updates, answer }] = jsonLines(text)
    expect(updates[0].input).toEqual({ ...input, key: '***', pass: '***' })
    expect(answer).toBe('shopping-list')
  })
})

describe('a recorded answer', () => {
  const answerIn = (file) => jsonLines(readFileSync(file, 'utf8'))[0].answer

  it.each([
    'Run X=1; API_TOKEN=dummy npm test && git push --force',
    'client.login(password=input("Password: "), token=read_token())',
    'The model wrote \ufffd here',
  ])('is replayed whole: %s', async (answer) => {
    const file = newFile()
    await recorded(file, 'a\n', modelCalling('none', {}, answer))
    expect((await replayed(file, 'a\n')).stdout).toBe(`${answer}\n`)
  })

  it.each([
    ['X=1; API_TOKEN=dummy npm test && git push', 'X=1; API_TOKEN=*** npm test && git push'],
    ['open postgres://me:pw123@db now', 'open postgres://me:***@db now'],
  ])("hides only the secret's characters when it repeats the prompt %s", async (prompt, answer) => {
    const file = newFile()
    await recorded(file, `${prompt}\n`, echo)
    expect(answerIn(file)).toBe(answer)
  })
})

describe('replay refuses', () => {
  const turns =
    line({}) +
    line({ turn: 2, after: 1, prompt: 'b' }) +
    line({ turn: 3, prompt: 'bold *** text' }) +
    line({ turn: 4, prompt: 'from *** to *** now', promptWords: 5 })

  it.each([
    'c',
    'bold new text',
    'from x y to z now',
    'from x at z now',
    'from x to z later',
    'form x to z now',
  ])('"%s"', async (prompt) => {
    const file = newFile(turns)
    const warnings = [
      `the prompt "${prompt}" was not recorded in ${file}; record it with CORDIS_SNAPSHOT=record`,
    ]
    expect(await replayed(file, `${prompt}\n`)).toMatchObject({ stdout: '', warnings })
  })

  it('any prompt if the recording is empty', async () => {
    expect((await replayed(newFile(''), 'a\n')).warnings).toEqual([
      expect.stringContaining('was not recorded in'),
    ])
  })

  it.each(['b\n', 'a\na\n', 'bold *** text\nb\n'])(
    'a prompt that was recorded after another history (%j)',
    async (input) => {
      expect((await replayed(newFile(turns), input)).warnings).toEqual([
        expect.stringContaining('not recorded at this point'),
      ])
    },
  )

  it.each([
    [undefined, 'recording-unreadable', undefined],
    [line({}) + line({ cordisSnapshot: 3 }), 'recording-version', 2],
    [line({ cordisSnapshot: 2 }), 'recording-invalid', 1],
    [line({ cordisSnapshot: 2, updates: [null] }), 'recording-invalid', 1],
    [
      line({ cordisSnapshot: 2, updates: [{ type: 'status', id: 'a', status: 'failed' }] }),
      'recording-invalid',
      1,
    ],
    [Buffer.from(line({ answer: 'a' }) + line({}), 'latin1'), 'recording-invalid', 2],
    [line({ answer: 4 }), 'recording-invalid', 1],
    [line({ stop: 'bored' }), 'recording-invalid', 1],
    [`${line({})}<<<<<<< HEAD\n`, 'recording-invalid', 2],
  ])('to start on a bad file (%#)', async (content, code, row) => {
    const file = newFile(content)
    const problem = await refusalOf([[replay, { file }]])
    expect(problem).toMatchObject({ code, position: { file } })
    expect(problem.position.line).toBe(row)
  })
})

describe('the recorder', () => {
  it('defaults to cordis.snapshot.jsonl in the working directory', async () => {
    const { position } = await refusalOf([replay], { env: { CORDIS_SNAPSHOT_FILE: ' ' } })
    expect(position.file).toBe(resolve('cordis.snapshot.jsonl'))
  })

  it('records from either front end, to the file that replay reads', async () => {
    const file = newFile()
    await recorded(file, 'a\n')
    await (await (await overAcp(counting(10), recording(file))).session()).ask('b')
    const env = { CORDIS_SNAPSHOT: 'replay', CORDIS_SNAPSHOT_FILE: file }
    expect((await typed([replay], 'a\n', { env })).stdout).toBe('answer 1\n')
    expect((await typed([replay], 'b\n', { env })).stdout).toBe('answer 11\n')
  })

  it('writes nothing before the first turn, and saves each turn before it replies', async () => {
    const file = newFile()
    const one = await (await overAcp(counting(), recording(file))).session()
    expect(existsSync(file)).toBe(false)
    await one.ask('a')
    await one.ask('b')
    const [first, second] = jsonLines(readFileSync(file, 'utf8'))
    const { run, turn } = first
    expect(second).toEqual({
      cordisSnapshot: 2,
      run,
      turn: turn + 1,
      after: turn,
      prompt: 'b',
      answer: 'answer 2',
      updates: [{ type: 'text', text: 'answer 2' }],
      stop: 'end_turn',
    })
  })

  it.each([
    ['export PATH=/bin\n', 'recording-invalid'],
    ['{\n  "name": "shop"\n}\n', 'recording-invalid'],
    ['{"level":"info"}\n', 'recording-invalid'],
    ['{', 'recording-invalid'],
    [Buffer.from(`\ufeff${line({})}`, 'utf16le'), 'recording-unwritable'],
  ])('leaves alone a file that it cannot add to (%#)', async (content, code) => {
    const file = newFile(content)
    expect(await refusalToRecord(file)).toMatchObject({ code })
    expect(readFileSync(file)).toEqual(Buffer.from(content))
  })

  it.each([
    ['.', 'not a regular file'],
    ['none/rec.jsonl', 'no such file or directory'],
    ['link', 'no such file or directory'],
    ['link-to-empty', 'a link to an empty file'],
  ])('refuses %s', async (name, reason) => {
    const dir = scratch({ empty: '' })
    symlinkSync(join(dir, 'empty'), join(dir, 'link-to-empty'))
    symlinkSync(join(dir, 'nothing'), join(dir, 'link'))
    const problem = await refusalToRecord(join(dir, name))
    expect(problem).toMatchObject({
      code: 'recording-unwritable',
      message: expect.stringContaining(reason),
    })
  })

  it('lets a project name only a .jsonl file', async () => {
    const dir = scratch({ '.zshenv': '' })
    symlinkSync(join(dir, '.zshenv'), join(dir, 'link.jsonl'))
    const origins = { CORDIS_SNAPSHOT_FILE: { file: join(dir, '.env'), line: 2, borrows: [] } }
    const refusalFor = (name) => refusalToRecord(join(dir, name), origins)
    expect(await refusalFor('.profile')).toMatchObject({ code: 'recording-untrusted' })
    expect(await refusalFor('link.jsonl')).toMatchObject({ code: 'recording-untrusted' })
    expect(await refusalFor('new.jsonl')).toBeUndefined()
  })

  it('fails the turn that it cannot save', async () => {
    const dir = scratch()
    const app = await start([counting(), chat], recording(join(dir, 'rec.jsonl')))
    rmSync(dir, { recursive: true })
    expect(await app.finish('a\n')).toMatchObject({
      warnings: [expect.stringMatching(/^cannot save this turn to .*ENOENT/)],
      exits: [1],
    })
  })

  it('never makes a recording too large to replay', async () => {
    const file = newFile()
    writeFileSync(file, ' '.repeat((64 << 20) - 10))
    expect((await recorded(file, 'a\n')).warnings).toEqual([
      expect.stringContaining('would be larger than the limit of 64 MiB'),
    ])
    appendFileSync(file, line({}))
    expect((await refusalOf([[replay, { file }]])).message).toBe(
      'the recording is larger than the limit of 64 MiB',
    )
  })
})

it('replays a conversation in which one failed turn was kept and another left out', async () => {
  const file = newFile()
  const model = modelOf(async function* (messages) {
    const prompt = messages.at(-1).content
    if (prompt === 'busy') throw new Error('busy')
    if (prompt === 'bad') throw Object.assign(new Error('bad'), { code: 'invalid_request' })
    yield `${messages.length} messages`
  })
  const live = await recorded(file, 'busy\nbad\na\n', model)
  expect(live.stdout).toBe('3 messages\n')
  expect(await replayed(file, 'busy\nbad\na\n')).toEqual(live)
  expect((await replayed(file, 'busy\nnew\na\n')).stdout).toBe(live.stdout)
})

it('replays past an empty answer that an earlier release left out of the history', async () => {
  const file = newFile(line({ answer: '' }) + line({ turn: 2, prompt: 'b', answer: 'fine' }))
  expect((await replayed(file, 'a\nb\n')).stdout).toBe('\nfine\n')
})

it('replays past a turn that an earlier release left out of the history', async () => {
  const failed = line({ answer: '', error: 'overloaded' })
  const file = newFile(failed + line({ turn: 2, prompt: 'b', answer: 'fine' }))
  expect((await replayed(file, 'a\nb\n')).stdout).toContain('fine')
})
