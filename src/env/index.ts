export {
  defineEnv,
  type EnvDeclarations,
  type EnvDefinition,
  type ParsedEnv,
} from './declarations/define.ts'
export type { EnvSummary, Field, FieldOptions } from './declarations/field.ts'
export { field } from './declarations/presets.ts'
export {
  envDelta,
  type EnvLayer,
  type EnvOrigin,
  type EnvVariable,
  type ResolvedEnv,
} from './layers/layers.ts'
export { resolveEnv } from './layers/resolve.ts'
