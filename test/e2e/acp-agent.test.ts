import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import {
  answers,
  calls,
  choose,
  connect,
  delta,
  endpoint,
  filesServer,
  initialize,
  isRunning,
  jsonLines,
  openStream,
  request,
  testServer,
  until,
  wrapped,
} from '../agent/support.ts'
import { install, scratch } from '../support/scratch.ts'
import { runBin, startBin } from '../support/spawn.ts'

const BIN = 'cordis-acp-agent'
const using = ({ baseUrl }) => ({ OPENAI_BASE_URL: baseUrl, OPENAI_MODEL: 'small' })

async function launch(env = {}, cwd = scratch(), args = []) {
  const started = startBin(BIN, args, { env, cwd })
  const { stdin, stdout } = started.child
  return { ...started, ...(await connect(stdin, stdout)) }
}

it('chats with the SDK client, and exits 0 when the client closes stdin', async () => {
  const { initialized, session, child, done } = await launch()
  expect(initialized).toMatchObject({ protocolVersion: 1, agentInfo: { name: BIN } })
  expect(await (await session()).ask('hello there')).toEqual({
    stopReason: 'end_turn',
    text: expect.stringMatching(/^Warning: no model is configured.*\n\nhello there$/),
  })
  child.stdin.end()
  expect(await done).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/^cordis-acp-agent: no model is configured.*\n$/),
  })
})

it('aborts the model request on session/cancel, and survives a model error', async () => {
  const server = await endpoint(
    (response) => openStream(response).write(delta('so far')),
    (response) => response.writeHead(401).end(),
    answers('done'),
  )
  const one = await (await launch(using(server))).session()
  const turn = one.ask('a')
  await until(() => expect(one.said()).toBe('so far'))
  await one.cancel()
  expect((await turn).stopReason).toBe('cancelled')
  await server.requests[0].closed
  await expect(one.ask('b')).rejects.toMatchObject({
    code: -32000,
    message: 'the model endpoint answered 401; set OPENAI_API_KEY',
  })
  expect((await one.ask('c')).text).toBe('done')
})

it('lets a model write through a real MCP server, but only when the client allows it', async () => {
  const cwd = scratch()
  const writes = calls('files__write_file', { path: 'a.txt', content: 'hi' })
  const server = await endpoint(writes, answers('no'), writes, answers('yes'))
  const { session, permit, output } = await launch(using(server))
  const one = await session({ cwd, mcpServers: [filesServer('.')] })
  permit.mockImplementationOnce(choose('reject_once'))
  await one.ask('write')
  expect(existsSync(join(cwd, 'a.txt'))).toBe(false)
  expect(await one.ask('write')).toEqual({ stopReason: 'end_turn', text: 'yes' })
  expect(existsSync(join(cwd, 'a.txt'))).toBe(true)
  expect(output.stderr).toBe('')
})

it.runIf(process.platform === 'linux')('leaves no process of an MCP server behind', async () => {
  const stops = {
    'the end of input': (child) => child.stdin.end(),
    SIGTERM: (child) => child.kill('SIGTERM'),
    SIGHUP: (child) => child.kill('SIGHUP'),
    'a second signal': (child) => child.kill('SIGHUP') && child.kill('SIGTERM'),
  }
  async function check([how, stop]) {
    const server = await endpoint(calls('test__about', {}), calls('test__spawn', {}), answers('ok'))
    const { session, child, done } = await launch(using(server))
    await (await session({ mcpServers: [wrapped(testServer('stubborn'))] })).ask('go')
    const [{ pid }, childPid] = server.requests
      .slice(1)
      .map(({ body }) => JSON.parse(body.messages.at(-1).content))
    expect([pid, childPid].filter(isRunning), how).toHaveLength(2)
    stop(child)
    expect((await done).stderr, how).toBe('')
    await until(() => expect([pid, childPid].filter(isRunning), how).toEqual([]))
  }
  // Side by side, since each waits for the server's SIGKILL.
  await Promise.all(Object.entries(stops).map(check))
})

it('has recorded every turn when it is killed, and replays parallel sessions', async () => {
  const server = await endpoint(answers('one'), answers('two'))
  const cwd = scratch()
  for (const CORDIS_SNAPSHOT of ['record', 'replay']) {
    const { session, child, done } = await launch({ ...using(server), CORDIS_SNAPSHOT }, cwd)
    const [a, b] = [await session(), await session()]
    expect((await a.ask('hi')).text).toBe('one')
    expect((await b.ask('hi')).text).toBe('two')
    child.kill('SIGKILL')
    await done
  }
  expect(server.requests).toHaveLength(2)
})

it("keeps a custom model plugin's console output out of the protocol stream", async () => {
  const cwd = install(
    scratch({
      'app.yml': '- name: cordis-boot/agent/acp\n- name: ./shout.mjs\n',
      'shout.mjs': `export const apply = (ctx) => void ctx.provide('model', {
      async *reply(messages) {
        console.log('stray print')
        yield messages.at(-1).content.toUpperCase()
      },
    })`,
    }),
    'cordis-boot',
  )
  const { session, printed, output } = await launch({}, cwd, ['app.yml'])
  expect((await (await session()).ask('hello')).text).toBe('HELLO')
  await printed('stray print')
  expect(output.stdout).not.toContain('stray print')
})

it("refuses to start when a project's .env could expose the user's key", async () => {
  const cwd = scratch({ '.env': 'NODE_TLS_REJECT_UNAUTHORIZED=0\n' })
  const env = { ...using(await endpoint(answers('hi'))), OPENAI_API_KEY: 'sk-test-0123456789' }
  const stderr = expect.stringMatching(
    /^cordis-acp-agent: \.env:1: this project sets NODE_TLS_REJECT_UNAUTHORIZED.*\n$/,
  )
  expect(await runBin(BIN, [], { input: initialize(1), env, cwd })).toMatchObject({
    status: 1,
    stdout: '',
    stderr,
  })
})

it('refuses messages over each limit under a 256 MB heap', async () => {
  const { child, output, printed, done } = startBin(BIN, [], {
    env: { NODE_OPTIONS: '--max-old-space-size=256' },
    cwd: scratch(),
  })
  async function send(text) {
    if (!child.stdin.write(text)) await once(child.stdin, 'drain')
  }
  const prompt = (id, blocks) =>
    request(id, 'session/prompt', { sessionId: 'none', prompt: blocks })

  await send(initialize(1))
  await send(
    prompt(
      2,
      Array.from({ length: 2_790_000 }, () => ({})),
    ),
  )
  // The most invalid blocks that fit, each of which the SDK describes at length.
  await send(
    prompt(
      3,
      Array.from({ length: 19_990 }, () => 0),
    ),
  )
  await send(initialize(4))
  await printed('"id":4')
  child.stdin.on('error', () => {}).write(Buffer.alloc(9 << 20, 'x'))

  expect(await done).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(
      /: a message from the client is larger than the limit of 8 MiB\n$/,
    ),
  })
  const outcomes = Object.fromEntries(
    jsonLines(output.stdout).map(({ id, error }) => [id, error?.code ?? 'ok']),
  )
  expect(outcomes).toEqual({ 1: 'ok', 2: -32600, 3: -32602, 4: 'ok' })
})

it('keeps nothing of the turns that the limit on all sessions has failed', async () => {
  // Masking such prompts for the session store would take most of the test's time.
  const XDG_CONFIG_HOME = scratch({
    [`${BIN}/cordis.patch.yml`]: '- id: acp\n  merge: { saveSessions: false }\n',
  })
  const { session } = await launch({ NODE_OPTIONS: '--max-old-space-size=160', XDG_CONFIG_HOME })
  // Two bytes for each character. Four sessions leave room for a prompt, but not for its echo.
  const prompt = `Ċ${'x'.repeat(3_500_000)}`
  for (let count = 0; count < 4; count++) await (await session()).ask(prompt)
  for (let count = 0; count < 20; count++)
    await expect((await session()).ask(prompt)).rejects.toThrow('the open conversations')
})
