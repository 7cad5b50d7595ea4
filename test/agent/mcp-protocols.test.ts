import { once } from 'node:events'
import { createServer as createHttpServer } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { Client } from '@modelcontextprotocol/client'
import { createMcpHandler } from '@modelcontextprotocol/server'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as mcp from '../../src/agent/plugins/mcp.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { createServer } from './official-server.mjs'
import { callingModel, choose, connect, modelOf, start, testServer } from './support.ts'

async function overHttp(options) {
  const handler = createMcpHandler(createServer, options)
  const server = createHttpServer(async (request, response) => {
    const { method, headers } = request
    if (headers.authorization !== 'Bearer hunter2-hunter2') return response.writeHead(401).end()
    const body = method === 'POST' ? Buffer.concat(await request.toArray()) : undefined
    const reply = await handler.fetch(
      new Request('http://127.0.0.1/mcp', { method, headers, body }),
    )
    response.writeHead(reply.status, Object.fromEntries(reply.headers))
    Readable.from(reply.body ?? []).pipe(response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const headers = [{ name: 'Authorization', value: 'Bearer hunter2-hunter2' }]
  return {
    type: 'http',
    name: 'shop',
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    headers,
  }
}

const modernProgram = () => ({
  name: 'shop',
  command: process.execPath,
  args: [join(import.meta.dirname, 'official-server.mjs')],
  env: [],
})

async function sessionWith(mcpServers, ...plugins) {
  const app = await start([acp, ...plugins])
  const client = await connect(app.stdin, app.stdout)
  return { ...app, ...client, one: await client.session({ mcpServers }) }
}

describe.each([
  ['a program of the 2026-07-28 protocol', modernProgram],
  ['HTTP', () => overHttp({})],
  ['HTTP of the 2026-07-28 protocol', () => overHttp({ legacy: 'reject' })],
])('over %s', (_, serve) => {
  it('gives structured data, and outlives a result that is too large', async () => {
    const { one } = await sessionWith([await serve()], callingModel())
    expect((await one.ask('shop__big shop__count')).text).toMatch(
      /Error: .*limit of 10 MiB\|Counted.\n\{"n":3\}$/,
    )
  })
})

it.each([
  ['a program', modernProgram, 10],
  ['HTTP', () => overHttp({}), 5],
])('gives a call to %s the time that the manual says', async (_, serve, minutes) => {
  const callTool = vi.spyOn(Client.prototype, 'callTool')
  await (await sessionWith([await serve()], callingModel())).one.ask('shop__count')
  expect(callTool.mock.calls[0][1].timeout).toBe(minutes * 60_000)
})

it('loses only the invalid tool of a 2026-07-28 server', async () => {
  const server = await overHttp({ legacy: 'reject' })
  const { fetch } = globalThis
  vi.spyOn(globalThis, 'fetch').mockImplementation(async (url, request) => {
    const response = await fetch(url, request)
    if (!request.body.includes('"tools/list"')) return response
    const text = (await response.text()).replace('"type":"object"', '"type":"string"')
    return new Response(text, response)
  })
  const { one } = await sessionWith([server], callingModel())
  expect((await one.ask('list')).text).toMatch(/"shop__count" is left out.*\n\n\[shop__big\]$/)
})

it("takes an HTTP server from a config, and gives the model the server's instructions", async () => {
  const { url } = await overHttp({})
  const model = modelOf(async function* (_, __, { systemPrompt }) {
    yield systemPrompt
  })
  const config = { name: 'shop', url, headers: { Authorization: 'Bearer hunter2-hunter2' } }
  const { one } = await sessionWith([], model, tools, [mcp, config])
  expect((await one.ask('a')).text).toMatch(
    /working folder[^]*"shop" says of its tools:\nCount first.$/,
  )
})

it('reports an HTTP server that refuses', async () => {
  const { one } = await sessionWith([{ ...(await overHttp({})), headers: [] }], callingModel())
  expect((await one.ask('list')).text).toMatch(/"shop" did not connect: .*401/)
})

it.each([
  [{}, 'command is missing'],
  [{ url: 'ftp://a' }, 'must start with http'],
  [{ url: 'http://a', args: ['x'] }, 'takes no command, args'],
  [{ command: 'a', headers: { a: 'b' } }, 'headers are for'],
])('refuses the settings %j', (config, text) => {
  expect(mcp.Config['~standard'].validate({ name: 'a', ...config }).issues[0].message).toContain(
    text,
  )
})

it('has a new tool in the very next request, and remembers "always"', async () => {
  const model = modelOf(async function* (messages, _, { tools: offered, callTool }) {
    if (messages.at(-1).steps) yield offered.at(-1).name
    else callTool({ id: 'a', name: 'test__grow', arguments: '' })
  })
  const { one, permit } = await sessionWith([testServer()], model)
  permit.mockImplementation(choose('allow_always'))
  expect([(await one.ask('a')).text, (await one.ask('b')).text]).toEqual([
    'test__grown',
    'test__grown',
  ])
  expect(permit).toHaveBeenCalledOnce()
})
