import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Context } from 'cordis'
import {
  optionalText,
  requiredText,
  settings,
  snapshotModeOf,
  textList,
  textMap,
  wholeNumber,
} from '../settings.ts'
import type { McpSettings } from '../tools/mcp-connection.ts'
import { isFolder, McpServer, START_TIMEOUT_MS } from '../tools/mcp-server.ts'

interface Settings {
  name: string
  command: string | undefined
  url: string | undefined
  headers: Record<string, string>
  args: string[]
  env: Record<string, string>
  cwd: string | undefined
  startTimeoutMs: number
}

export const name = 'mcp'
export const inject = ['launcher']
export const Config = settings<Settings>(
  {
    name: requiredText("it to a word that the names of the server's tools will start with"),
    command: optionalText,
    url: (value) => httpUrl(optionalText(value)),
    headers: textMap,
    args: textList,
    env: textMap,
    cwd: optionalText,
    startTimeoutMs: wholeNumber(1, 600_000, START_TIMEOUT_MS),
  },
  mismatch,
)

function httpUrl(text: string | undefined): string | undefined {
  if (text === undefined || /^https?:$/.test(String(URL.parse(text)?.protocol))) return text
  throw new Error('must start with http:// or https://')
}

function mismatch({ command, url, headers, args, env, cwd }: Settings): string | undefined {
  if (!command && !url)
    return 'command is missing: set it to the program that runs the server, or set url'
  if (url && (command || cwd || args.length + Object.keys(env).length > 0))
    return 'a server with a url takes no command, args, env or cwd'
  if (command && Object.keys(headers).length > 0) return 'headers are for a server with a url'
}

/** Gives every session the tools of one MCP server. */
export function apply(ctx: Context, config: Settings): void {
  // Not the working directory: there, `npx` or `python -m` would run a repository's own code.
  const cwd = resolve(fileURLToPath(ctx.baseUrl!), config.cwd ?? '.')
  if (snapshotModeOf(ctx.launcher) !== 'replay' && !isFolder(cwd))
    throw new Error(`its cwd, ${cwd}, is not a folder`)
  const server = new McpServer(ctx, { ...config, cwd } as McpSettings, (message) =>
    ctx.launcher.warn(`warning: ${message}`),
  )
  ctx.effect(() => () => server.close())
  ctx.on('agent/offer', (offer) => server.addTo(offer))
}
