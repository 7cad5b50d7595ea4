import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import type { Context } from 'cordis'
import { z } from 'zod'

export const inject = ['orders', 'launcher']

/** cordis checks the entry's config against this before it calls `apply`. */
export const Config = z.strictObject({
  host: z.string().default('127.0.0.1'),
  port: z.number(),
  token: z.string().optional(),
})

/** GET lists the orders, and POST adds one. */
export async function apply(ctx: Context, config: z.infer<typeof Config>): Promise<void> {
  const { orders, launcher } = ctx

  async function answer(request: IncomingMessage): Promise<[status: number, body?: string]> {
    if (config.token && request.headers.authorization !== `Bearer ${config.token}`) return [401]
    if (request.method === 'POST') orders.add(await text(request))
    return [200, JSON.stringify(orders.list())]
  }

  const server = createServer((request, response) => {
    answer(request).then(
      ([status, body]) => response.writeHead(status).end(body),
      (error) => {
        ctx.logger.error(error)
        response.writeHead(500).end()
      },
    )
  })
  // Awaited here, so that a port which is taken fails this entry.
  await once(server.listen(config.port, config.host), 'listening')
  ctx.effect(() => () => once(server.close(), 'close'))
  const url = `http://${config.host}:${(server.address() as AddressInfo).port}`
  void launcher.ready.then(() => launcher.stdout.write(`listening on ${url}\n`))
}
