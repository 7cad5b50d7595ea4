import { dirname } from 'node:path'
import { stallOf } from '../boot/settle.ts'
import { waitFor } from '../boot/wait.ts'
import { launchConfigPath } from '../config/path.ts'
import type { EnvDeclarations } from '../env/define.ts'
import type { EnvOptions } from '../env/gather.ts'
import { handover } from '../env/handover.ts'
import { importDeclarations } from '../env/import-declarations.ts'
import { BootError } from '../report/boot-error.ts'
import type { Arguments } from './arguments.ts'

export const DECLARATIONS_MS = 30_000

/** It chooses the files to read, so it cannot come from one. */
export function snapshotModeOf({ overrides }: Arguments): string | undefined {
  return overrides.CORDIS_SNAPSHOT ?? process.env.CORDIS_SNAPSHOT
}

export function configOf(args: Arguments, path: string = args.operand ?? 'cordis.yml'): string {
  return launchConfigPath(path, snapshotModeOf(args))
}

/** What a command line asks of the environment, with the declarations that lie beside the config. */
export async function envOptionsOf(binName: string, args: Arguments, config: string): Promise<EnvOptions> {
  const { mode, overrides, timeout = Number(process.env.CORDIS_BOOT_TIMEOUT_MS) || DECLARATIONS_MS } = args
  return { config, mode, overrides, declarations: await declarationsWithin(binName, config, timeout) }
}

export async function declarationsWithin(binName: string, config: string, timeout: number): Promise<EnvDeclarations | undefined> {
  if (handover()?.settledFolder === dirname(config)) return
  const importing = importDeclarations(config, binName)
  const end = await waitFor(importing, timeout)
  if (end === 'done') return importing
  const { text, hint } = stallOf(end, timeout)
  const message = `the cordis.env file beside the config did not finish importing${text}`
  throw new BootError(binName, [{ code: 'env-declarations-failed', severity: 'error', message, hint, position: { file: config } }])
}
