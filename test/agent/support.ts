import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { PassThrough, Readable, Writable } from 'node:stream'
import { client, ndJsonStream } from '@agentclientprotocol/sdk'
import { Context } from 'cordis'
import { onTestFinished, vi } from 'vitest'
import { projectRoot } from '../support/scratch.ts'

export const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 })

/** A real context with a launcher whose streams the test holds. */
export function host({
  stdinIsTTY = false,
  stdoutIsTTY = false,
  origins = {},
  env = {},
  stateFolder,
} = {}) {
  const ctx = new Context()
  ctx.baseUrl = new URL('.', import.meta.url).href
  const stdin = Object.assign(new PassThrough(), { isTTY: stdinIsTTY, setRawMode: vi.fn() })
  const stdout = Object.assign(new PassThrough(), { isTTY: stdoutIsTTY })
  const seen = { stdout: '', warnings: [], exits: [] }
  const held = []
  let becomeReady
  const ready = new Promise((resolve) => (becomeReady = resolve))
  stdout.on('data', (bytes) => (seen.stdout += bytes))
  ctx.provide('launcher', {
    name: 'agent',
    stateFolder,
    env,
    ready,
    stdin,
    stdout,
    warn: (message) => seen.warnings.push(message),
    projectOrigin: (name) => origins[name],
    hold: (work) => held.push(work),
    exit: (status = 0) => seen.exits.push(status),
  })
  onTestFinished(() => ctx.fiber.dispose())
  return {
    ctx,
    stdin,
    stdout,
    seen,
    becomeReady,
    /** Ends the input, and waits as the launcher would. */
    finish: async (input?) => {
      stdin.end(input)
      await Promise.all(held)
      await new Promise(setImmediate)
      return seen
    },
  }
}

/** Mounts each `[plugin, config]` or plugin in order, and declares the boot done. */
export async function start(plugins, options?) {
  const app = host(options)
  const fibers = []
  for (const entry of plugins) fibers.push(await app.ctx.plugin(...[entry].flat()))
  app.becomeReady()
  return { ...app, fibers }
}

/** The problem with which one of the plugins refuses to start. */
export function refusalOf(plugins, options?) {
  return start(plugins, options).then(
    () => undefined,
    (error) => error.problems[0],
  )
}

export const modelOf = (reply) => ({ apply: (ctx) => void ctx.provide('model', { reply }) })

/** Answers "wait" with one word and then nothing, whatever its signal says, and any other prompt with the whole history. */
export function historyModel() {
  const signals = []
  const plugin = modelOf(async function* (messages, signal) {
    signals.push(signal)
    const prompt = messages.at(-1).content
    if (prompt === 'fail') throw new Error('out of credit')
    if (prompt !== 'wait') return yield `[${messages.map(({ content }) => content).join('|')}]`
    yield 'thinking'
    await new Promise(() => {})
  })
  return { plugin, signals }
}

/**
 * Takes each word of a prompt as a call, `name` or `name=arguments`, and answers with the results.
 * To "list" it answers with the names of its tools.
 */
export const callingModel = () =>
  modelOf(async function* (messages, _, { tools, callTool }) {
    const { content, steps } = messages.at(-1)
    if (content === 'list') return yield `[${tools.map(({ name }) => name).join()}]`
    if (steps) return yield steps[0].calls.map(({ result }) => result).join('|')
    for (const word of content.split(' ')) {
      const [name, input = ''] = word.split('=')
      callTool({ id: 'same', name, arguments: input })
    }
  })

/** Makes one call, and then gives `answer`. */
export const modelCalling = (name, input, answer = 'done') =>
  modelOf(async function* (messages, _, { callTool }) {
    if (messages.at(-1).steps) yield answer
    else callTool({ id: 'a', name, arguments: JSON.stringify(input) })
  })

/** A plugin that registers one tool. */
export const toolOf = (name, run, inputSchema = { type: 'object' }) => ({
  inject: ['tools'],
  apply: (ctx) => void ctx.tools.register({ name, description: 'A tool', inputSchema, run }),
})

const serverOf = (name, ...args) => ({ name, command: process.execPath, args, env: [] })
export const testServer = (...flags) =>
  serverOf('test', join(import.meta.dirname, 'mcp-server.mjs'), ...flags)
/** Behind a shell that stays its parent, as `npx` does. */
export const wrapped = ({ command, args, ...server }) => ({
  ...server,
  command: 'sh',
  args: ['-c', '"$@"; true', 'sh', command, ...args],
})
export const filesServer = (folder) =>
  serverOf(
    'files',
    join(projectRoot, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'),
    folder,
  )

/** Answers a permission request with its option of this kind. */
export const choose =
  (kind) =>
  ({ options }) => ({
    outcome: { outcome: 'selected', optionId: options.find((one) => one.kind === kind).optionId },
  })

/** The SDK's own client, initialized. `permit` answers its permission requests. */
export async function connect(stdin, stdout, clientCapabilities = {}) {
  const updates = []
  const permit = vi.fn(choose('allow_once'))
  const bytes = stdout.pipe(new PassThrough())
  const { agent } = client({ name: 'test' })
    .onNotification('session/update', ({ params }) => void updates.push(params))
    .onRequest('session/request_permission', ({ params }) => permit(params))
    .connect(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(bytes)))
  const initialized = await agent.request('initialize', { protocolVersion: 1, clientCapabilities })

  async function session(params = {}, method = 'session/new') {
    const { sessionId = params.sessionId } = await agent.request(method, {
      cwd: process.cwd(),
      mcpServers: [],
      ...params,
    })
    const said = (from = 0) =>
      updates
        .slice(from)
        .filter((sent) => sent.sessionId === sessionId)
        .filter(({ update }) => update.sessionUpdate === 'agent_message_chunk')
        .map(({ update }) => update.content?.text)
        .join('')
    async function ask(prompt, options?) {
      const from = updates.length
      const blocks = typeof prompt === 'string' ? [{ type: 'text', text: prompt }] : prompt
      const { stopReason } = await agent.request(
        'session/prompt',
        { sessionId, prompt: blocks },
        options,
      )
      return { stopReason, text: said(from) }
    }
    const cancel = () => agent.notify('session/cancel', { sessionId })
    const close = () => agent.request('session/close', { sessionId })
    return { sessionId, said, ask, cancel, close }
  }
  return { agent, updates, permit, initialized, session }
}

export const request = (id, method, params) =>
  `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`
export const initialize = (id) => request(id, 'initialize', { protocolVersion: 1 })
export const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))

export const event = (data) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`
export const delta = (content, finish_reason = null) =>
  event({ choices: [{ delta: { content }, finish_reason }] })
export const deltaOf = (fields) => event({ choices: [{ delta: fields }] })
export const calls = (name, input) =>
  streams(
    deltaOf({
      tool_calls: [{ index: 0, id: 'a', function: { name, arguments: JSON.stringify(input) } }],
    }),
    delta(undefined, 'tool_calls'),
  )
export const openStream = (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' })
export const streams =
  (...events) =>
  (response) =>
    openStream(response).end(events.join(''))
export const answers = (text) => streams(delta(text), delta(undefined, 'stop'), event('[DONE]'))

/** A loopback endpoint. Each handler takes one request, and the last takes the rest. */
export async function endpoint(...handlers) {
  const requests = []
  const server = createServer(async (incoming, response) => {
    const body = JSON.parse(Buffer.concat(await incoming.toArray()).toString())
    requests.push({
      url: incoming.url,
      headers: incoming.headers,
      body,
      closed: once(response, 'close'),
    })
    const handle = handlers[requests.length - 1] ?? handlers.at(-1)
    handle(response, body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections())
  onTestFinished(close)
  const { port } = server.address()
  return { port, baseUrl: `http://127.0.0.1:${port}/v1`, requests, close }
}

export { isRunning } from '../support/spawn.ts'
