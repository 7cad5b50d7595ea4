import { gatherEnv, type LoadedEnv } from '../env/gather.ts'
import { type FileRead, readFileWithin } from '../files/read.ts'
import { Cache } from './cache.ts'
import { resolveSnapshot, type Target } from './resolve.ts'
import type { Snapshot } from './snapshot.ts'
import { cachedDeclarations, standInFor } from './tiers/declarations.ts'
import type { KnownEnv } from './tiers/environment.ts'

/** Runs no project code and writes nothing. `known` is unmasked, for `enter` to export from. */
export async function resolveFast(target: Target): Promise<{ snapshot: Snapshot; known: KnownEnv & { env: LoadedEnv } }> {
  let known!: KnownEnv & { env: LoadedEnv }
  const snapshot = await resolveSnapshot(target, () => (known = findFast(target)))
  return { snapshot, known }
}

/** The files say where the cache is, and the cache what is declared, so declarations take a second pass. */
export function findFast(target: Target): KnownEnv & { env: LoadedEnv } {
  // A pipe can be read only once.
  const reads = new Map<string, FileRead>()
  const readFile = (file: string, maxBytes: number): FileRead => reads.get(file) ?? reads.set(file, readFileWithin(file, maxBytes)).get(file)!
  const env = gatherEnv({ ...target, readFile })
  const declarations = cachedDeclarations(target.config, new Cache(env.stateDir))
  if (declarations.status !== 'cached') return { env, declarations }
  return { env: gatherEnv({ ...target, readFile, declarations: standInFor(declarations.value) }), declarations }
}
