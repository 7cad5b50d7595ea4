// The entry `cordis-boot/process`.
export type { ProjectOrigin } from '../env/project-origin.ts'
export { type Launch, ownProcess } from './launch.ts'
export type { Launcher } from './launcher.ts'
export type { CommandOption, FlagOption, ProcessOptions } from './options.ts'
export {
  type ChildEnv,
  type ChildEnvOptions,
  type ChildEnvReaders,
  resolveChildEnv,
  supervise,
  type SuperviseOptions,
} from './tools.ts'
