import type { EnvDeclarations } from './define.ts'
import type { Assignment } from './dotenv.ts'
import type { LoadedEnv } from './gather.ts'

/** What `loadEnv` has loaded, so that a running app can say what it started with after its files have changed. */
export const loaded: {
  last?: { env: LoadedEnv; declarations?: EnvDeclarations }
  /** By the one-file form, earliest first. */
  singly: Map<string, ReadonlyMap<string, Assignment>>
} = { singly: new Map() }
