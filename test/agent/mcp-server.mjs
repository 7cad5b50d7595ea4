// An MCP server that starts quickly, and has the faults that its arguments name.
import { spawn } from 'node:child_process'
import { closeSync } from 'node:fs'
import { createInterface } from 'node:readline'

const has = (flag) => process.argv.includes(flag)
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }))
const text = (value) => ({ content: [{ type: 'text', text: value }] })

if (has('crash')) throw new Error(`bad token ${process.env.SHOP_TOKEN}`)
if (has('stubborn')) {
  process.on('SIGTERM', () => {})
  setTimeout(() => {}, 60_000)
}

if (has('noisy')) console.log('listening\n{"level":"info"}')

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
  big: () => text('x'.repeat(11 << 20)),
  hang: () => undefined,
  exit() {
    console.error('Error: out of stock')
    process.exit(1)
  },
  // The child keeps our pipes open, and the agent has had no time to see it.
  orphan() {
    spawn('sleep', ['5'], { stdio: 'inherit' })
    process.exit(1)
  },
  mute: () => closeSync(1),
  grow() {
    tools.grown = () => text('new')
    send({ method: 'notifications/tools/list_changed' })
    return text('ok')
  },
}
const invalidTools = [
  { name: 'input', inputSchema: { type: 'string' } },
  { name: 'output', inputSchema: { type: 'object' }, outputSchema: { type: 'array' } },
  { name: 'bare' },
]
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: has('toolless') ? {} : { tools: { listChanged: true } },
    serverInfo: { name: 'test', version: '1' },
  }),
  'tools/list': () => ({
    tools: Object.keys(tools)
      .map((name) => ({
        name,
        inputSchema: { type: 'object' },
        annotations: { readOnlyHint: true },
      }))
      .concat(has('invalid') ? invalidTools : []),
  }),
  'tools/call': ({ name, arguments: input }) => tools[name](input),
  'notifications/cancelled': () => void cancelled++,
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  const result = methods[method]?.(params)
  if (result && !has('silent')) send({ id, result })
  if (has('brief')) process.exit(1)
}
