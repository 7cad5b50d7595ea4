// Finds the running app. `cordis:inspect` writes a lease, a small file with the app's URL.

import { readdirSync, rmSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { attempt } from '../../../report/cause.ts'
import { isRunning } from '../../../system/processes.ts'
import { parseJson, readStateFile, writeFileAtomically } from '../../../system/state.ts'
import { resolved, type RunningApp, type Tier, unavailable } from '../snapshot.ts'

const FORMAT_VERSION = 1
const MAX_PROBES = 16
export const APP_ROUTE = '/api/v1/app'
const PROBE_MS = 2000
const MAX_REPLY_BYTES = 32 << 20

export type Lease = Pick<RunningApp, 'url' | 'pid' | 'instance'>

/** Each process has its own lease, so a second start that fails takes nothing from the first. */
export function leaseFolder(stateDir: string): string {
  return join(stateDir, 'leases')
}

/** Asks each app that has a lease, and prefers one that is ready. */
export async function appTier(stateDir: string): Promise<Tier<RunningApp>> {
  const leases = readLeases(stateDir).slice(0, MAX_PROBES)
  const answers = await Promise.all(leases.map(probe))
  const best = answers.find((app) => app?.state === 'ready') ?? answers.find(Boolean)
  if (!best) return unavailable('no app with cordis:inspect answers')
  return resolved({ file: leases[answers.indexOf(best)]!.file }, best)
}

/** Also deletes the leases of processes that are gone. Returns the function that deletes this one. */
export function publishLease(stateDir: string, lease: Lease): () => void {
  const remove = (matches: (other: Lease) => boolean): void => {
    for (const { file } of readLeases(stateDir).filter(matches)) rmSync(file, { force: true })
  }
  remove(({ pid }) => !isRunning(pid))
  const text = `${JSON.stringify({ version: FORMAT_VERSION, ...lease })}\n`
  writeFileAtomically(join(leaseFolder(stateDir), `${lease.pid}.json`), text)
  return () => remove(({ instance }) => instance === lease.instance)
}

function readLeases(stateDir: string): (Lease & { file: string })[] {
  const folder = leaseFolder(stateDir)
  return (attempt(() => readdirSync(folder)) ?? [])
    .filter((name) => name.endsWith('.json'))
    .map((name) => join(folder, name))
    .map((file) => ({ ...Object(parseJson(readStateFile(file))), file }))
    .filter(({ version, instance }) => version === FORMAT_VERSION && typeof instance === 'string')
}

/** What the app says of itself, if the process that answers is the one that wrote the lease. */
export async function probe({ url, instance }: Lease): Promise<RunningApp | undefined> {
  try {
    const { origin, hostname } = new URL(url)
    if (!isThisMachine(hostname)) return
    // Not `fetch`, which takes several times as long to load.
    const http = process.getBuiltinModule('node:http')
    const options = { agent: false, signal: AbortSignal.timeout(PROBE_MS) }
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      http.get(origin + APP_ROUTE, options, resolve).on('error', reject)
    })
    let body = ''
    for await (const chunk of response.setEncoding('utf8')) {
      body += chunk
      if (body.length > MAX_REPLY_BYTES) return
    }
    const app = JSON.parse(body) as RunningApp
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
