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
import { isFolder, McpServer, START_TIMEOUT_MS } from '../tools/mcp-server.ts'

interface Settings {
  name: string
  command: string
  args: string[]
  env: Record<string, string>
  cwd: string | undefined
  startTimeoutMs: number
}

export const name = 'mcp'
export const inject = ['launcher']
export const Config = settings<Settings>({
  name: requiredText("it to a word that the names of the server's tools will start with"),
  command: requiredText('it to the program that runs the server'),
  args: textList,
  env: textMap,
  cwd: optionalText,
  startTimeoutMs: wholeNumber(1, 600_000, START_TIMEOUT_MS),
})

/** Gives every session the tools of one stdio MCP server. */
export function apply(ctx: Context, config: Settings): void {
  // Not the working directory: there, `npx` or `python -m` would run a repository's own code.
  const cwd = resolve(fileURLToPath(ctx.baseUrl!), config.cwd ?? '.')
  if (snapshotModeOf(ctx.launcher) !== 'replay' && !isFolder(cwd))
    throw new Error(`its cwd, ${cwd}, is not a folder`)
  const server = new McpServer(ctx, { ...config, cwd }, (message) =>
    ctx.launcher.warn(`warning: ${message}`),
  )
  ctx.effect(() => () => server.close())
  ctx.on('agent/list-tools', async (tools) => void tools.push(...(await server.tools())))
}
