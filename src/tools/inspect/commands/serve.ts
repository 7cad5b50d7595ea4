import { usageError } from '../../../app/arguments.ts'
import type { Invocation } from '../../../app/invocation.ts'
import { formatLine } from '../../../report/line.ts'
import { snapshotOf } from '../resolve.ts'
import { listen, type Listening, portOf } from '../serve/http.ts'
import { batched, snapshotRoutes } from '../serve/routes.ts'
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
  if (!mcp) return
  const { serveMcp } = await import('../serve/mcp.ts')
  await serveMcp(take, invocation)
  proc.stdin.once('end', () => listening?.close())
}
