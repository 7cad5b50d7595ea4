import { statSync } from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Context } from 'cordis'
import {
  isHttpUrl,
  optionalText,
  requiredText,
  settings,
  snapshotModeOf,
  textList,
  textMap,
  wholeNumber,
} from '../../app/plugin-settings.ts'
import { attempt } from '../../report/cause.ts'
import type { McpSettings } from '../tools/mcp-connection.ts'
import { START_TIMEOUT_MS, startMcpServer } from '../tools/mcp-server.ts'

export const name = 'mcp'
export const inject = ['launcher']
export const Config = settings<McpSettings>(
  {
    name: requiredText("it to a word that the names of the server's tools will start with"),
    command: optionalText,
    url: optionalText,
    headers: textMap,
    args: textList,
    env: textMap,
    cwd: optionalText,
    startTimeoutMs: wholeNumber(1, 600_000, START_TIMEOUT_MS),
  },
  findConflict,
)

function findConflict(config: McpSettings): string | undefined {
  const { command, url, headers, args, env, cwd } = config
  if (!command && !url)
    return 'command is missing: set it to the program that runs the server, or set url'
  if (url && !isHttpUrl(url)) return 'url must start with http:// or https://'
  if (url && (command || cwd || args!.length > 0 || Object.keys(env!).length > 0))
    return 'a server with a url takes no command, args, env or cwd'
  if (command && Object.keys(headers!).length > 0) return 'headers are for a server with a url'
}

/** Gives every session the tools of one MCP server. */
export function apply(ctx: Context, config: McpSettings): void {
  // Not the working directory: there, `npx` or `python -m` would run a repository's own code.
  const cwd = resolve(fileURLToPath(ctx.baseUrl!), config.cwd ?? '.')
  if (snapshotModeOf(ctx.launcher) !== 'replay' && !attempt(() => statSync(cwd).isDirectory()))
    throw new Error(`its cwd, ${cwd}, is not a folder`)
  const server = startMcpServer(ctx, { ...config, cwd }, (message) =>
    ctx.launcher.warn(`warning: ${message}`),
  )
  ctx.effect(() => () => server.close())
  ctx.on('agent/list-tools', (list) => server.addToolsTo(list))
}
