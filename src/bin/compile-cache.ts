import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { attempt } from '../report/cause.ts'
import { type Environment, userCacheFolder } from '../system/folders.ts'

/**
 * Lets Node keep compiled modules between starts, from 22.8 on. Node's own variables come first,
 * and a folder that cannot be made is left at that.
 */
export function enableCompileCache(env: Environment): void {
  const { enableCompileCache: enable } = process.getBuiltinModule('node:module') as {
    enableCompileCache?: (folder: string) => unknown
  }
  // Cached code also makes V8's coverage less exact.
  const isDecided = env.NODE_COMPILE_CACHE ?? env.NODE_DISABLE_COMPILE_CACHE ?? env.NODE_V8_COVERAGE
  const root = enable && isDecided === undefined && userCacheFolder(env)
  if (!root) return
  // Not Node's default, which lies in the temporary folder, where others could put code.
  const folder = join(root, 'cordis-boot', 'compiled')
  attempt(() => {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    enable(folder)
  })
}
