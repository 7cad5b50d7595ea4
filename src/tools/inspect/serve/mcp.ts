import { PassThrough } from 'node:stream'
import type { McpServer } from '@modelcontextprotocol/server'
import { z } from 'zod'
import { version } from '../../../../package.json'
import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { describeCause } from '../../../report/cause.ts'
import { problem } from '../../../report/problem.ts'
import { explain } from '../answers.ts'
import type { Snapshot } from '../snapshot.ts'

const MAX_MESSAGE_BYTES = 1 << 20
const URI = 'cordis://environment'

/** Serves the snapshot over MCP, on stdin and stdout. */
export async function serveMcp(
  take: () => Promise<Snapshot>,
  { proc, exit }: Invocation,
): Promise<void> {
  const refuse = (cause: unknown): never => {
    const message = `--mcp needs the MCP SDK: ${describeCause(cause)}`
    const hint = 'run "npm install @modelcontextprotocol/server"'
    throw exit.reporter.error([problem('mcp-sdk-missing', { message, hint, cause })])
  }
  // The SDK is an optional peer. A bundler lets it be missing only where the import has a `catch`.
  const { McpServer } = await import('@modelcontextprotocol/server').catch(refuse)
  const stdio = await import('@modelcontextprotocol/server/stdio').catch(refuse)

  // At the end of its input the SDK drops the requests under way. So we hide that end from it.
  const input = proc.stdin.pipe(new PassThrough(), { end: false })
  proc.once('beforeExit', () => exit.leave(STATUS.done))
  // The SDK stops reading after a message past the limit.
  input.once('pause', () => exit.leave(STATUS.failure))
  const limits = { maxBufferSize: MAX_MESSAGE_BYTES }
  stdio.serveStdio(() => withTools(new McpServer({ name: 'cordis-boot', version }), take), {
    transport: new stdio.StdioServerTransport(input, proc.stdout, limits),
    onerror(error) {
      const message = `an MCP message was refused: ${describeCause(error)}`
      exit.reporter.problems([problem('mcp-message-refused', { message })])
    },
  })
}

function withTools(server: McpServer, take: () => Promise<Snapshot>): McpServer {
  const mimeType = 'application/json'
  const about =
    "The app's project, entries, variables and problems, with where each came from. Secrets are masked."
  server.registerResource('environment', URI, { description: about, mimeType }, async () => {
    return { contents: [{ uri: URI, mimeType, text: JSON.stringify(await take()) }] }
  })
  server.registerTool(
    'explain',
    {
      description:
        'Say where the value of an environment variable came from, and which other values it shadowed. Secrets are masked.',
      inputSchema: z.object({
        name: z
          .string()
          .optional()
          .describe('A name or a prefix. Leave it out for every variable.'),
      }),
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    async ({ name }) => {
      const answer = explain(await take(), name)
      const isError = 'code' in answer
      const text = isError ? `${answer.message}; ${answer.hint}` : JSON.stringify(answer)
      const content = [{ type: 'text' as const, text }]
      return isError ? { content, isError } : { content, structuredContent: { ...answer } }
    },
  )
  return server
}
