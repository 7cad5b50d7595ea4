// The entry `cordis-boot/process`.
import type { SuperviseOptions } from '../tools/supervisor/target.ts'

export type { ProjectOrigin } from '../env/project-origin.ts'
export type { Launcher } from './launcher.ts'
export {
  type ChildEnv,
  type ChildEnvOptions,
  type ChildEnvReaders,
  resolveChildEnv,
} from '../tools/supervisor/child-env.ts'
export { type Launch, ownProcess } from './launch.ts'
export type { CommandOption, FlagOption, ProcessOptions } from './options.ts'
export type { SuperviseOptions }

/**
 * Runs an app, and restarts it with a fresh environment. It handles this process's signals until it
 * gives the status to exit with.
 */
export async function supervise(
  binName: string,
  options: SuperviseOptions = {},
  proc: Pick<NodeJS.Process, 'on' | 'off'> = process,
): Promise<number> {
  const { Supervisor } = await import('../tools/supervisor/supervisor.ts')
  return new Supervisor(binName, options, proc).run()
}
