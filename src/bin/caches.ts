// What a bin lets Node keep between starts.

import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { attempt } from '../report/cause.ts'
import { type Environment, userCacheFolder } from '../system/folders.ts'
import { fingerprint } from '../system/hash.ts'
import type { Hooks } from '../system/resolution-cache.ts'

/** The hooks of earlier versions change how CommonJS loads. */
const FIRST_WITH_SOUND_HOOKS = 24

/**
 * Turns on the compile cache, from Node 22.8 on, and from 24 on the resolutions of the app that
 * `key` stands for. Node's own variables come first, and a folder that cannot be made is left at
 * that. Gives the function to call once the app is up.
 */
export async function enableCaches(
  env: Environment,
  key: string,
): Promise<(() => void) | undefined> {
  const node = process.getBuiltinModule('node:module') as unknown as Hooks & {
    enableCompileCache?: (folder: string) => unknown
  }
  // Cached code also makes V8's coverage less exact.
  const isDecided = env.NODE_COMPILE_CACHE ?? env.NODE_DISABLE_COMPILE_CACHE ?? env.NODE_V8_COVERAGE
  const root = node.enableCompileCache && isDecided === undefined && userCacheFolder(env)
  if (!root) return
  // Not Node's default, which lies in the temporary folder, where others could put code.
  const folder = join(root, 'cordis-boot')
  const isOn = attempt(() => {
    mkdirSync(join(folder, 'compiled'), { recursive: true, mode: 0o700 })
    node.enableCompileCache!(join(folder, 'compiled'))
    return true
  })
  if (!isOn || parseInt(process.versions.node) < FIRST_WITH_SOUND_HOOKS) return
  const { rememberResolutions } = await import('../system/resolution-cache.ts')
  return rememberResolutions(join(folder, 'resolved', fingerprint(key)), node)
}
