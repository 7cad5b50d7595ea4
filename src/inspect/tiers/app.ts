import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { writeFileAtomically } from '../../files/write.ts'
import { parseJson, stateText } from '../json.ts'
import { type App, type Tier, unavailable } from '../snapshot.ts'

const FORMAT_VERSION = 1
const MAX_PROBES = 16

export type Lease = Pick<App, 'url' | 'pid' | 'instance'>

/** It holds a lease for each process, so that a second start which fails takes nothing from the first. */
export function leaseFolder(stateDir: string): string {
  return join(stateDir, 'leases')
}

/** The app that answers as its lease says it will. A ready one comes first. */
export async function appTier(stateDir: string): Promise<Tier<App>> {
  const leases = readLeases(stateDir).slice(0, MAX_PROBES)
  const answers = await Promise.all(leases.map(async ({ file, lease }) => ({ file, app: await (await import('./probe.ts')).probe(lease) })))
  const { file, app } = answers.find((answer) => answer.app?.state === 'ready') ?? answers.find((answer) => answer.app) ?? {}
  return app ? { status: 'resolved', source: { file: file! }, value: app } : unavailable('no app with cordis:inspect answers')
}

/** Clears away the leases of processes that are gone. Returns the function that withdraws this one. */
export function publishLease(stateDir: string, lease: Lease): () => void {
  const remove = (isMeant: (other: Lease) => boolean): void => {
    for (const other of readLeases(stateDir)) if (isMeant(other.lease)) rmSync(other.file, { force: true })
  }
  remove(({ pid }) => !isAlive(pid))
  writeFileAtomically(join(leaseFolder(stateDir), `${lease.pid}.json`), `${JSON.stringify({ version: FORMAT_VERSION, ...lease })}\n`)
  return () => remove(({ instance }) => instance === lease.instance)
}

function readLeases(stateDir: string): { file: string; lease: Lease }[] {
  const folder = leaseFolder(stateDir)
  return (attempt(() => readdirSync(folder)) ?? []).filter((name) => name.endsWith('.json')).flatMap((name) => {
    const file = join(folder, name)
    const lease = parseJson(stateText(file, 1 << 20)) as (Lease & { version: unknown }) | undefined
    return lease?.version === FORMAT_VERSION && typeof lease.instance === 'string' ? [{ file, lease }] : []
  })
}

function isAlive(pid: number): boolean {
  return attempt(() => process.kill(pid, 0)) === true
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
