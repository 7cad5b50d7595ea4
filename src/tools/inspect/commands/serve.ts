import { PassThrough } from 'node:stream'
import { usageError } from '../../../app/arguments.ts'
import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { describeCause } from '../../../report/cause.ts'
import { formatLine } from '../../../report/line.ts'
import { problem } from '../../../report/problem.ts'
import { snapshotOf } from '../resolve.ts'
import { listen, type Listening, portOf } from '../serve/http.ts'
import { batched, snapshotRoutes } from '../serve/routes.ts'
import type { Snapshot } from '../snapshot.ts'
import { workerFor } from './common.ts'

export async function run(invocation: Invocation): Promise<undefined> {
  const { name, args, app, proc, exit } = invocation
  const { http, mcp } = args.flags
  if (!http && !mcp) throw usageError(name, 'serve needs --http PORT or --mcp')
  const port = portOf(http)
  if (http && port === undefined) throw usageError(name, '--http takes a port from 0 to 65535')
  const find = workerFor(invocation, { writesCache: false })
  const take = batched(() => snapshotOf(app, find))

  let listening: Listening | undefined
  if (port !== undefined) {
    const result = await listen(
      snapshotRoutes(take),
      port,
      app.settings.httpHost,
      exit.reporter.redactor,
    )
    if ('code' in result) throw exit.reporter.error([result])
    listening = result
    exit.leaving.addEventListener('abort', () => result.close())
    const text = `serving ${result.url}/api/v1/environment`
    if (mcp) exit.reporter.line(text)
    else proc.stdout.write(`${formatLine(name, text)}\n`)
  }
  if (mcp) await serveOnStdio(take, invocation, listening)
}

async function serveOnStdio(
  take: () => Promise<Snapshot>,
  { proc, exit }: Invocation,
  listening: Listening | undefined,
): Promise<void> {
  const { importSdk, serveMcp } = await import('../serve/mcp.ts')
  const sdk = await importSdk((cause) => {
    const message = `--mcp needs the MCP SDK: ${describeCause(cause)}`
    const hint = 'run "npm install @modelcontextprotocol/server"'
    throw exit.reporter.error([problem('mcp-sdk-missing', { message, hint, cause })])
  })
  // At the end of its input the SDK drops the requests under way. So we hide that end from it.
  const input = proc.stdin
    .once('end', () => listening?.close())
    .pipe(new PassThrough(), { end: false })
  proc.once('beforeExit', () => exit.leave(STATUS.done))
  serveMcp(sdk, take, {
    input,
    output: proc.stdout,
    onError: (error) => {
      const message = `an MCP message was refused: ${describeCause(error)}`
      exit.reporter.problems([problem('mcp-message-refused', { message })])
    },
    onClose: () => exit.leave(STATUS.failure),
  })
}
