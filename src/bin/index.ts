// The entry `cordis-boot/process`.
export type { ProjectOrigin } from '../env/layers/project-origin.ts'
export { type Launch, ownProcess } from './launch.ts'
export { defineApp } from '../app/define-app.ts'
export type { Launcher, Register } from '../app/launcher.ts'
export type {
  AppDefinition,
  CallOf,
  CommandCall,
  CommandOption,
  FlagOption,
  ProcessOptions,
  ValuesOf,
} from '../app/options.ts'
export {
  type ChildEnv,
  type ChildEnvOptions,
  type ChildEnvReaders,
  resolveChildEnv,
  supervise,
  type SuperviseOptions,
} from '../tools/index.ts'
