export { BootError } from './report/boot-error.ts'
export type { Position, Problem } from './report/problem.ts'
export type { LoadedEnv } from './env/gather.ts'
export { loadEnv, type LoadEnvOptions } from './env/load.ts'
