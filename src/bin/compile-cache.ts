// The entry `cordis-boot/compile-cache`. It is built by itself, so that a bin can call it before any
// of our other code is compiled.

import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { type Environment, userCacheFolder } from '../system/folders.ts'

/**
 * Lets Node 22.8 and later keep compiled code, unless Node's own variables decide that. Gives the
 * folder of our caches, if this one is on.
 */
export function enableCompileCache(env: Environment = process.env): string | undefined {
  const node = process.getBuiltinModule('node:module') as {
    enableCompileCache?: (folder: string) => unknown
  }
  // Cached code also makes V8's coverage less exact.
  const isDecided = env.NODE_COMPILE_CACHE ?? env.NODE_DISABLE_COMPILE_CACHE ?? env.NODE_V8_COVERAGE
  const root = node.enableCompileCache && isDecided === undefined && userCacheFolder(env)
  if (!root) return
  // Not Node's default, which lies in the temporary folder, where others could put code.
  const folder = join(root, 'cordis-boot')
  try {
    mkdirSync(join(folder, 'compiled'), { recursive: true, mode: 0o700 })
    node.enableCompileCache!(join(folder, 'compiled'))
    return folder
  } catch {
    // The app runs without it.
  }
}
