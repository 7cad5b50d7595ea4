export { stillEncrypted } from './problems.ts'
