import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Context } from 'cordis'
import { BootError } from '../report/boot-error.ts'
import { cordisProblem, installedVersion } from './cordis-version.ts'
import type { BootOptions } from './options.ts'

/** Starts the whole plugin tree of a config, or disposes what did start and rejects with a `BootError`. */
export async function boot(binName: string, absoluteConfigPath: string, options: BootOptions = {}): Promise<Context> {
  const configFile = String(absoluteConfigPath).startsWith('file:') ? fileURLToPath(absoluteConfigPath) : resolve(absoluteConfigPath)
  // Not imported at the top, where cordis 3 would end the process before it could say why.
  const { start } = await import('./start.ts').catch((error: unknown) => {
    throw new BootError(binName, [cordisProblem(error, installedVersion('cordis'))])
  })
  return start(binName, configFile, options)
}
