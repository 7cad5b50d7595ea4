export type { BootHandle } from '../diagnose/handle.ts'
