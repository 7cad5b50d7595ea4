// The entry `cordis-boot/process`.
export type { ProjectOrigin } from '../env/project-origin.ts'
export { type Launch, ownProcess } from './launch.ts'
export { defineApp } from './define-app.ts'
export type { Launcher, Register } from './launcher.ts'
export type {
  AppDefinition,
  CallOf,
  CommandCall,
  CommandOption,
  FlagOption,
  ProcessOptions,
  ValuesOf,
} from './options.ts'
export {
  type ChildEnv,
  type ChildEnvOptions,
  type ChildEnvReaders,
  resolveChildEnv,
  supervise,
  type SuperviseOptions,
} from './tools.ts'
