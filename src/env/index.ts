export { defineEnv, type EnvDeclarations, type EnvDefinition } from './declarations/define.ts'
export type { Field, FieldOptions } from './declarations/field.ts'
export { field } from './declarations/presets.ts'
export type { EnvSummary, ParsedEnv } from './declarations/validate.ts'
export {
  envDelta,
  type EnvLayer,
  type EnvOrigin,
  type EnvVariable,
  type ResolvedEnv,
} from './layers/layers.ts'
export { resolveEnv } from './layers/resolve.ts'
