// The layered form of `loadEnv`: the steps from the files and the shell to a `LoadedEnv`.

import { dirname, join, resolve } from 'node:path'
import type { ConfigFacts } from '../config/facts.ts'
import { type Environment, stateFolder } from '../system/folders.ts'
import type { Applied } from './declarations/apply.ts'
import type { EnvDeclarations } from './declarations/define.ts'
import {
  type FileLayers,
  type FileOptions,
  NO_FILES,
  readFileLayers,
} from './layers/file-layers.ts'
import { type EnvLayer, type ResolvedEnv, withoutUnset } from './layers/layers.ts'
import { resolveLayers } from './layers/resolve.ts'
import { undeclaredProblems } from './layers/undeclared.ts'
import { type LoadedEnv, secretFileNames, secretNames, stateRoot } from './loaded.ts'
import { finalProblems } from './problems.ts'
import { readSettings, SETTING_NAMES, settingProblems } from './settings.ts'

export interface EnvOptions<Values = Record<string, unknown>> {
  /**
   * The config's absolute path. It gives `CORDIS_CONFIG_DIR`, the base of checksum globs and the
   * state folder.
   */
  config?: string
  /** Overrides `CORDIS_MODE`. */
  mode?: string
  /** Variables that override the launch environment, as `--env` does. */
  overrides?: Environment
  declarations?: EnvDeclarations<Values>
  /** Where the search for `.env` files starts. */
  cwd?: string
  /** With `false`, no `.env` file of the project is read. */
  projectEnv?: boolean
  /**
   * For an app that runs among other people's files. A fault in one then stops the start only if it
   * concerns one of these variables, a declared one, `CORDIS_*`, or one that `!!js` names. A name may
   * end in `*`.
   */
  usedVariables?: readonly string[]
}

export interface GatherOptions extends EnvOptions, FileOptions {
  /** The environment that the process was started with. */
  launch: Environment
  /** It reads the whole config, so it is called only where the answer would change something. */
  readConfig: (source: { config: string; mode: string | undefined }) => ConfigFacts
  /** Values to use in place of the `.env` files, which are then not read. */
  fileLayers?: EnvLayer[]
  /** Changes what the `.env` files say, before it is merged under the `given` variables. */
  editFiles?: (files: FileLayers, given: Environment) => FileLayers
  /** Required variables that may stay unset this time. */
  optional?: readonly string[]
  /** Keeps this state apart from that of the config's own boots. */
  stateSubfolder?: string
  /** For a required variable that is not set. It follows "set it". */
  whereToSet?: string
}

/** Works out the environment, and changes nothing. */
export function gatherEnv(options: GatherOptions): LoadedEnv {
  const { name, declarations, launch, usedVariables } = options
  const cwd = resolve(options.cwd ?? '.')
  const config = resolve(cwd, options.config ?? 'cordis.yml')

  // 1. The shell and the command line choose which files are read.
  const overrides = { ...options.overrides, ...withoutUnset({ CORDIS_MODE: options.mode }) }
  const given = { ...launch, ...withoutUnset(overrides) }
  const { mode, snapshotMode } = readSettings(given)
  let facts: ConfigFacts | undefined
  const configFacts = (): ConfigFacts => (facts ??= options.readConfig({ config, mode }))
  const read =
    snapshotMode === 'replay' || options.fileLayers
      ? NO_FILES
      : readFileLayers({ ...options, cwd, config, mode, given, configFacts })
  const files = options.editFiles?.(read, given) ?? read

  // 2. Merge the layers, lowest first.
  const configDir = dirname(config)
  const layers: EnvLayer[] = [
    ...(options.fileLayers ?? files.layers),
    { name: 'launch', values: launch },
    { name: 'override', values: overrides },
    {
      name: 'computed',
      values: { CORDIS_APP_NAME: name, CORDIS_CONFIG_DIR: options.config && configDir },
    },
  ]
  const fields = { ...declarations?.variables }
  for (const one of options.optional ?? [])
    if (Object.hasOwn(fields, one)) fields[one] = { ...fields[one]!, required: false }
  const stateDirOf = (env: ResolvedEnv): string =>
    join(stateFolder(stateRoot(env, cwd, given), config), options.stateSubfolder ?? '')
  const { whereToSet = files.whereToSet } = options
  const context = { fields, given, cwd, whereToSet, configDir, mode, stateDirOf }
  const resolved = declarations
    ? declarations.apply(layers, { ...context, declarations })
    : withNothingDeclared(layers)
  let secrets: string[] | undefined
  const env: LoadedEnv = {
    ...resolved,
    declaredNames: Object.keys(fields),
    mode,
    files: files.candidates,
    hasPipe: files.hasPipe,
    // A getter, so that a start that prints nothing judges no name.
    get secrets() {
      return (secrets ??= secretNames(fields, env))
    },
    settings: readSettings(resolved.values),
    stateDir: stateDirOf(resolved),
  }

  // 3. Decide which of the problems stop the start.
  const prefixes = [declarations?.prefix, ...(declarations?.otherPrefixes ?? []), 'CORDIS_']
  const known = [...env.declaredNames, ...SETTING_NAMES, ...secretFileNames(fields, env)]
  const found = [
    ...files.problems,
    ...resolved.problems,
    ...settingProblems(env.values, env.variables),
    ...undeclaredProblems(env, given, prefixes, known),
  ]
  const usedNames = usedVariables && (() => [...usedVariables, ...configFacts().variables])
  env.problems = Object.freeze(finalProblems(found, env, layers, usedNames))
  return Object.freeze(env)
}

function withNothingDeclared(layers: readonly EnvLayer[]): Applied {
  const summary = { configured: [], defaulted: [], total: 0 }
  const declared = Object.freeze({ values: Object.freeze({}), summary })
  return { ...resolveLayers(layers, SETTING_NAMES), declared, secretFiles: [], checksums: {} }
}
