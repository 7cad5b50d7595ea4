// `serve`: gives the snapshot to programs, over HTTP or MCP.

import { PassThrough } from 'node:stream'
import { version } from '../../../../package.json'
import { usageError } from '../../../app/arguments.ts'
import type { Invocation } from '../../../app/invocation.ts'
import { stopOnSignals } from '../../../app/signals.ts'
import { STATUS } from '../../../boot/exit.ts'
import { describeCause } from '../../../report/cause.ts'
import { formatLine } from '../../../report/line.ts'
import { problem } from '../../../report/problem.ts'
import { explain } from '../explain.ts'
import { findInWorker, snapshotOf } from '../resolve.ts'
import type { Snapshot } from '../snapshot.ts'
import { batched, listen, snapshotRoutes } from './http.ts'

const MAX_MESSAGE_BYTES = 1 << 20
const RESOURCE = {
  description:
    "The app's project, entries, variables and problems, with where each came from. Secrets are masked.",
  mimeType: 'application/json',
}
const EXPLAIN_TOOL = {
  description:
    'Say where the value of an environment variable came from, and which other values it overrides. Secrets are masked.',
  annotations: { readOnlyHint: true, openWorldHint: false },
}

export async function run(invocation: Invocation): Promise<undefined> {
  const { name, args, app, proc, exit } = invocation
  const { http, mcp } = args.flags
  if (!http && !mcp) throw usageError(name, 'serve needs --http PORT or --mcp')
  const port = http ? Number(http) : undefined
  if (http && (!/^\d+$/.test(String(http)) || port! > 65_535))
    throw usageError(name, '--http takes a port from 0 to 65535')
  stopOnSignals(proc, exit)
  const options = { writesCache: false, signal: exit.leaving }
  const take = batched(() => snapshotOf(app, () => findInWorker(app, options)))

  if (port !== undefined) {
    const { httpHost } = app.settings
    const listening = await listen(snapshotRoutes(take), port, httpHost, exit.reporter.redactor)
    if ('code' in listening) throw exit.reporter.error([listening])
    exit.leaving.addEventListener('abort', listening.close)
    if (mcp) proc.stdin.once('end', listening.close)
    const text = `serving ${listening.url}/api/v1/environment`
    if (mcp) exit.reporter.line(text)
    else proc.stdout.write(`${formatLine(name, text)}\n`)
  }
  if (mcp) await serveMcp(take, invocation)
}

async function serveMcp(take: () => Promise<Snapshot>, { proc, exit }: Invocation): Promise<void> {
  const refuse = (cause: unknown): never => {
    const message = `--mcp needs the MCP SDK: ${describeCause(cause)}`
    const hint = 'run "npm install @modelcontextprotocol/server"'
    throw exit.reporter.error([problem('mcp-sdk-missing', { message, hint, cause })])
  }
  // The SDK is an optional peer. A bundler lets it be missing only where the import has a `catch`.
  const sdk = await import('@modelcontextprotocol/server').catch(refuse)
  const stdio = await import('@modelcontextprotocol/server/stdio').catch(refuse)

  function createServer(): InstanceType<typeof sdk.McpServer> {
    const server = new sdk.McpServer({ name: 'cordis-boot', version })
    server.registerResource('environment', 'cordis://environment', RESOURCE, async ({ href }) => ({
      contents: [{ uri: href, mimeType: RESOURCE.mimeType, text: JSON.stringify(await take()) }],
    }))
    const description = 'A name or a prefix. Leave it out for every variable.'
    const inputSchema = sdk.fromJsonSchema<{ name?: string }>({
      type: 'object',
      properties: { name: { type: 'string', description } },
    })
    server.registerTool('explain', { ...EXPLAIN_TOOL, inputSchema }, async ({ name }) => {
      const answer = explain(await take(), name)
      const isError = 'code' in answer
      const text = isError ? `${answer.message}; ${answer.hint}` : JSON.stringify(answer)
      const content = [{ type: 'text' as const, text }]
      return isError ? { content, isError } : { content, structuredContent: answer }
    })
    return server
  }

  // At the end of its input the SDK drops the requests under way. So we hide that end from it.
  const input = proc.stdin.pipe(new PassThrough(), { end: false })
  proc.once('beforeExit', () => exit.leave(STATUS.done))
  // The SDK stops reading after a message past the limit.
  input.once('pause', () => exit.leave(STATUS.failure))
  const limits = { maxBufferSize: MAX_MESSAGE_BYTES }
  stdio.serveStdio(createServer, {
    transport: new stdio.StdioServerTransport(input, proc.stdout, limits),
    onerror(error) {
      const message = `an MCP message was refused: ${describeCause(error)}`
      exit.reporter.problems([problem('mcp-message-refused', { message })])
    },
  })
}
