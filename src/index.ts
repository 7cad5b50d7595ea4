export { BootError } from './report/boot-error.ts'
export type { Position, Problem } from './report/problem.ts'
