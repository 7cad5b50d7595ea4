import type { Readable, Writable } from 'node:stream'
import type { McpServer } from '@modelcontextprotocol/server'
import { z } from 'zod'
import { version } from '../../../../package.json'
import { explain } from '../answers.ts'
import type { Snapshot } from '../snapshot.ts'

const MAX_MESSAGE_BYTES = 1 << 20
const URI = 'cordis://environment'

interface Channel {
  input: Readable
  output: Writable
  onError: (error: Error) => void
  /** The SDK has stopped reading, as it does after a message past the limit. */
  onClose: () => void
}

type Sdk = typeof import('@modelcontextprotocol/server') &
  typeof import('@modelcontextprotocol/server/stdio')

/** It is an optional peer. A bundler lets it be missing only where the import has a `catch`. */
export async function importSdk(refuse: (cause: unknown) => never): Promise<Sdk> {
  return {
    ...(await import('@modelcontextprotocol/server').catch(refuse)),
    ...(await import('@modelcontextprotocol/server/stdio').catch(refuse)),
  }
}

export function serveMcp(
  { McpServer, serveStdio, StdioServerTransport }: Sdk,
  take: () => Promise<Snapshot>,
  { input, output, onError, onClose }: Channel,
): void {
  const transport = new StdioServerTransport(input, output, { maxBufferSize: MAX_MESSAGE_BYTES })
  input.once('pause', onClose)
  serveStdio(() => withTools(new McpServer({ name: 'cordis-boot', version }), take), {
    transport,
    onerror: onError,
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
      if ('code' in answer)
        return {
          isError: true,
          content: [{ type: 'text', text: `${answer.message}; ${answer.hint}` }],
        }
      return {
        content: [{ type: 'text', text: JSON.stringify(answer) }],
        structuredContent: { ...answer },
      }
    },
  )
  return server
}
