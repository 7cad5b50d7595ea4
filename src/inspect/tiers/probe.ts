import type { IncomingMessage } from 'node:http'
import type { App } from '../snapshot.ts'
import type { Lease } from './app.ts'

export const APP_ROUTE = '/api/v1/app'
const PROBE_MS = 2000
const MAX_REPLY_BYTES = 32 << 20

/** What the app says of itself, if what answers at the lease's URL is the process that wrote the lease. */
export async function probe({ url, instance }: Lease): Promise<App | undefined> {
  try {
    const { origin, hostname } = new URL(url)
    if (!isThisMachine(hostname)) return
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      // Not `fetch`, which takes several times as long to load.
      const options = { agent: false, signal: AbortSignal.timeout(PROBE_MS) }
      process.getBuiltinModule('node:http').get(origin + APP_ROUTE, options, resolve).on('error', reject)
    })
    let body = ''
    for await (const chunk of response.setEncoding('utf8')) if ((body += chunk).length > MAX_REPLY_BYTES) return
    const app = JSON.parse(body) as App
    return app.instance === instance && app.url === origin ? app : undefined
  } catch {
    return undefined
  }
}

export function isLoopback(hostname: string): boolean {
  return /^(?:localhost|\[::1\]|127(?:\.\d{1,3}){3})$/.test(hostname)
}

/** A `.env` file can choose the state folder, so a lease may have come with a checkout. */
function isThisMachine(hostname: string): boolean {
  if (isLoopback(hostname)) return true
  const interfaces = Object.values(process.getBuiltinModule('node:os').networkInterfaces()).flat()
  return interfaces.some((one) => hostname === one!.address || hostname === `[${one!.address}]`)
}
