import { PassThrough } from 'node:stream'
import { listen, type Listening, portOf } from '../inspect/serve/http.ts'
import { batched, snapshotRoutes } from '../inspect/serve/routes.ts'
import type { Snapshot } from '../inspect/snapshot.ts'
import { type Arguments, usageError } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { BootError } from '../report/boot-error.ts'
import { describeCause } from '../report/cause.ts'
import { formatLine } from '../report/problem.ts'
import { fullResolver } from './full-snapshot.ts'
import { BIN_NAME } from './name.ts'

export async function run(args: Arguments, proc: NodeJS.Process): Promise<undefined> {
  const { http, mcp } = args.flags
  if (!http && !mcp) throw usageError(BIN_NAME, 'serve needs --http PORT or --mcp')
  const port = portOf(http)
  if (http && port === undefined) throw usageError(BIN_NAME, '--http takes a port from 0 to 65535')
  const take = batched(fullResolver(args, proc, { writesCache: false }))

  let listening: Listening | undefined
  if (port !== undefined) {
    const result = await listen(snapshotRoutes(take), port, args.overrides.CORDIS_HTTP_HOST ?? process.env.CORDIS_HTTP_HOST)
    if ('code' in result) throw new BootError(BIN_NAME, [result])
    listening = result
    exitOf(BIN_NAME, proc).onLeave.add(() => result.close())
    proc[mcp ? 'stderr' : 'stdout'].write(`${formatLine(BIN_NAME, `serving ${result.url}/api/v1/environment`)}\n`)
  }
  if (mcp) await serveOnStdio(take, proc, listening)
}

async function serveOnStdio(take: () => Promise<Snapshot>, proc: NodeJS.Process, listening: Listening | undefined): Promise<void> {
  const exit = exitOf(BIN_NAME, proc)
  const { serveMcp } = await import('../inspect/serve/mcp.ts').catch((cause: unknown) => {
    const message = `--mcp needs the MCP SDK: ${describeCause(cause)}`
    const hint = 'run "npm install @modelcontextprotocol/server"'
    throw new BootError(BIN_NAME, [{ code: 'mcp-sdk-missing', severity: 'error', message, hint, cause }])
  })
  // At the end of its input the SDK drops the requests under way. Kept from it, they are answered and the process runs out of work.
  const input = proc.stdin.once('end', () => listening?.close()).pipe(new PassThrough(), { end: false })
  proc.once('beforeExit', () => exit.leave(STATUS.done))
  serveMcp(take, {
    input,
    output: proc.stdout,
    onError: (error) => {
      exit.tell([{ code: 'mcp-message-refused', severity: 'warning', message: `an MCP message was refused: ${describeCause(error)}` }])
    },
    onClose: () => exit.leave(STATUS.failure),
  })
}
