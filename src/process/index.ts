export type { Launcher, ProjectOrigin } from '../launcher.ts'
export { type Launch, ownProcess, type ProcessOptions } from './launch.ts'
export { type ChildEnv, type ChildEnvOptions, type ChildEnvReaders, resolveChildEnv } from './supervisor/child-env.ts'
export { supervise, type SuperviseOptions } from './supervisor/supervise.ts'
