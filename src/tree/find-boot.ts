export { handleOf, onBoot, recordsOf } from '../diagnose/handle.ts'
