import { dirname } from 'node:path'
import { launchEnvironment } from '../../env/apply.ts'
import { stateRoot } from '../../env/gather.ts'
import { handedValues, handover, withHandedLayers } from '../../env/handover.ts'
import { type EnvLayer, recordOf } from '../../env/layers.ts'
import { loaded } from '../../env/loaded.ts'
import { type ResolvedEnv, resolveEnv } from '../../env/resolve.ts'
import { stateFolder } from '../../files/folders.ts'
import { Cache } from '../cache.ts'
import { cachedDeclarations, declarationsTier } from '../tiers/declarations.ts'
import type { KnownEnv } from '../tiers/environment.ts'

/** The environment that this process really loaded. It reads no `.env` file and runs no declarations. */
export function startedEnv(config: string): KnownEnv {
  const { env: layered, declarations: declared } = loaded.last ?? {}
  const env = layered ?? { ...loadedSingly(), mode: undefined, files: [...loaded.singly.keys()] }
  // `loadEnv` may not have been told the config, so only the root of its state folder counts.
  const stateDir = stateFolder(layered ? dirname(layered.stateDir) : stateRoot(env, process.cwd(), launchEnvironment()), config)
  if (declared) {
    return { env: { ...layered!, stateDir }, declarations: declarationsTier(config, declared), fields: declared.variables, isApplied: true }
  }

  // The app did not load its declarations, but what they call secret still is. A supervisor that did has named those.
  const knowsSecrets = handover()?.settledFolder === dirname(config)
  const declarations = cachedDeclarations(config, new Cache(stateDir))
  const names = declarations.value?.variables.map(({ name }) => name) ?? []
  const defaulted = names.filter((name) => env.variables[name]?.origin.layer === 'default')
  const summary = { configured: names.filter((name) => env.values[name] && !defaulted.includes(name)), defaulted, total: names.length }
  return { env: { ...env, stateDir, declared: { values: {}, summary } }, declarations, isApplied: true, knowsSecrets }
}

/** After the one-file form of `loadEnv`, or none. There the earliest file wins, and nothing is expanded. */
function loadedSingly(): ResolvedEnv {
  const files = [...loaded.singly].reverse().map(([file, assignments]): EnvLayer =>
    ({ name: 'project', file, values: recordOf([...assignments].map(([name, { value, line }]) => [name, { value, line }])) }))
  const { layers } = withHandedLayers({ layers: files, candidates: [], problems: [] }, handover(), {})
  const handed = ['override', 'computed'].map((name) => ({ name, values: handedValues(handover(), name) }))
  return resolveEnv([...layers, { name: 'launch', values: launchEnvironment() }, ...handed])
}
