// An MCP server that starts quickly, and has the faults that its arguments name.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'

const has = (flag) => process.argv.includes(flag)
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }))
const text = (value) => ({ content: [{ type: 'text', text: value }] })

if (has('crash')) throw new Error(`bad token ${process.env.SHOP_TOKEN}`)
if (has('stubborn')) {
  process.on('SIGTERM', () => {})
  setTimeout(() => {}, 60_000)
}

let cancelled = 0
const tools = {
  about: () =>
    text(JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env, cancelled })),
  give: (result) => result,
  spawn() {
    const child = spawn('sleep', ['60'], { stdio: 'ignore', detached: true })
    child.unref()
    return text(String(child.pid))
  },
  big: ({ after = 0 }, id) => {
    const line = JSON.stringify({ result: text('x'.repeat(11 << 20)), jsonrpc: '2.0', id })
    console.log(JSON.stringify({ method: 'notifications/message', params: 'x'.repeat(11 << 20) }))
    setTimeout(() => console.log(line), after)
  },
  hang: () => undefined,
  exit: () => process.exit(1),
  grow() {
    tools.grown = () => text('new')
    send({ method: 'notifications/tools/list_changed' })
    return text('ok')
  },
}
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: has('toolless') ? {} : { tools: { listChanged: true } },
    serverInfo: { name: 'test', version: '1' },
  }),
  'tools/list': () => ({
    tools: Object.keys(tools).map((name) => ({
      name,
      inputSchema: { type: 'object' },
      annotations: { readOnlyHint: true },
    })),
  }),
  'tools/call': ({ name, arguments: input }, id) => tools[name](input, id),
  'notifications/cancelled': () => void cancelled++,
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  const result = methods[method]?.(params, id)
  if (result && !has('silent')) send({ id, result })
}
