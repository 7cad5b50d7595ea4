import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { Readable } from 'node:stream'
import { McpServer, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server'
import { expect, it, onTestFinished } from 'vitest'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as mcp from '../../src/agent/plugins/mcp.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { callingModel, connect, openStream, start, until } from './support.ts'

const notFound = () => new Response('Session not found', { status: 404 })

/**
 * An official server with sessions, and an agent that uses it. `shop.fault`, if set, answers the
 * calls of `buy` in its place.
 */
async function openShop(refuseSession: (request) => unknown = notFound) {
  const sessions = new Map()
  const shop = { sold: 0, sessionCount: 0, fault: undefined, release: undefined }
  async function newSession() {
    const server = new McpServer({ name: 'shop', version: '1' })
    const text = (value) => ({ content: [{ type: 'text', text: value }] })
    server.registerTool('buy', {}, () => text(`sold ${++shop.sold}`))
    server.registerTool(
      'wait',
      {},
      () => new Promise((go) => (shop.release = () => go(text('ok')))),
    )
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized(id) {
        shop.sessionCount++
        sessions.set(id, transport)
      },
    })
    await server.connect(transport)
    return transport
  }
  const http = createServer(async (incoming, response) => {
    const { method, headers } = incoming
    const body = method === 'POST' ? String(Buffer.concat(await incoming.toArray())) : undefined
    if (shop.fault && body?.includes('"buy"')) return shop.fault(response)
    const request = new Request('http://127.0.0.1/mcp', { method, headers, body })
    const id = headers['mcp-session-id']
    const transport = id ? sessions.get(id) : await newSession()
    const reply = await (transport?.handleRequest(request) ?? refuseSession(request))
    // No socket is kept, so that a restart cannot race with the next request.
    response.writeHead(reply.status, { ...Object.fromEntries(reply.headers), connection: 'close' })
    Readable.from(reply.body ?? []).pipe(response)
  })
  await once(http.listen(0, '127.0.0.1'), 'listening')
  const { port } = http.address()
  const listen = () => once(http.listen(port, '127.0.0.1'), 'listening')
  function stop() {
    sessions.clear()
    return new Promise((resolve) => http.close(resolve).closeAllConnections())
  }
  onTestFinished(stop)

  const server = [mcp, { name: 'shop', url: `http://127.0.0.1:${port}/mcp` }]
  const app = await start([callingModel(), [tools, { allow: ['*'] }], server, acp])
  const { session } = await connect(app.stdin, app.stdout)
  const ask = async (prompt = 'shop__buy') => (await (await session()).ask(prompt)).text
  expect(await ask()).toBe('sold 1')
  return { shop, ask, stop, listen }
}

it.each([
  ['404', notFound],
  [
    'the 400 of a new transport',
    (request) =>
      new WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
      }).handleRequest(request),
  ],
])(
  'repeats, in one new session, the calls that a restarted server refuses with %s',
  async (_, refuse) => {
    const { shop, ask, stop, listen } = await openShop(refuse)
    await stop()
    await listen()
    expect((await Promise.all([ask(), ask()])).sort()).toEqual(['sold 2', 'sold 3'])
    expect(shop).toMatchObject({ sold: 3, sessionCount: 2 })
  },
)

it('fails each call while the server is down, and goes on once it is back', async () => {
  const { ask, stop, listen } = await openShop()
  await stop()
  expect(await ask()).toMatch(/^Error: the MCP server "shop" was disconnected: fetch failed/)
  expect(await ask()).toMatch(/^Error: the MCP server "shop" did not connect: .*ECONNREFUSED/)
  await listen()
  expect(await ask()).toBe('sold 2')
})

it.each([
  [
    'is cut',
    (response) => openStream(response).write(':\n\n', () => response.destroy()),
    'broke off',
  ],
  ['ends early', (response) => openStream(response).end(), 'broke off'],
  ['never begins', (response) => response.destroy(), 'other side closed'],
  ['is a 500', (response) => response.writeHead(500).end('Oops'), 'Oops'],
  ['is a 400', (response) => response.writeHead(400).end('No session at the bank'), 'bank'],
])(
  'fails a call whose reply %s, does not repeat it, and spares the others',
  async (_, fault, cause) => {
    const { shop, ask } = await openShop()
    const waiting = ask('shop__wait')
    await until(() => expect(shop.release).toBeDefined())
    shop.fault = (response) => {
      shop.fault = undefined
      shop.sold++
      fault(response)
    }
    expect(await ask()).toMatch(
      new RegExp(`^Error: the MCP server "shop" was disconnected: .*${cause}`),
    )
    expect(await ask()).toBe('sold 3')
    expect(shop.sessionCount).toBe(2)
    shop.release()
    expect(await waiting).toBe('ok')
  },
)

it('repeats a call only once', async () => {
  const { shop, ask } = await openShop()
  shop.fault = (response) => response.writeHead(404).end()
  expect(await ask()).toBe('Error: the MCP server "shop" does not know its own new session')
  expect(shop.sessionCount).toBe(2)
})
