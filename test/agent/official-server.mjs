// A server made with the official package. Run as a program, it speaks only the 2026-07-28 protocol.
import { McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'

export function createServer() {
  const server = new McpServer({ name: 'shop', version: '1' }, { instructions: 'Count first.' })
  server.registerTool('count', {}, () => ({
    content: [{ type: 'text', text: 'Counted.' }],
    structuredContent: { n: 3 },
  }))
  server.registerTool('big', {}, () => ({
    content: [{ type: 'text', text: 'x'.repeat(11 << 20) }],
  }))
  return server
}

if (process.argv[1] === import.meta.filename) serveStdio(createServer, { legacy: 'reject' })
