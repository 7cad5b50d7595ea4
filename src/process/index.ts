export type { Launcher, ProjectOrigin } from '../launcher.ts'
export { type Launch, ownProcess, type ProcessOptions } from './launch.ts'
