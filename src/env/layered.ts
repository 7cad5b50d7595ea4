// The layered form of `loadEnv`: the steps from the files and the shell to a `LoadedEnv`.

import { dirname, join, resolve } from 'node:path'
import type { ConfigFacts } from '../config/facts.ts'
import { displayPath } from '../report/line.ts'
import { type Environment, stateFolder } from '../system/folders.ts'
import type { FileRead } from '../system/read.ts'
import { checksumFile, checksumValues, computeChecksums } from './checksums.ts'
import type { EnvDeclarations } from './declarations/define.ts'
import { isSecret } from './declarations/field.ts'
import { resolveDeclared, type Rules } from './declarations/validate.ts'
import { type FileLayers, NO_FILES, readFileLayers, readingOnce } from './layers/file-layers.ts'
import { type EnvLayer, withoutUnset } from './layers/layers.ts'
import { addSecretFiles } from './layers/secret-files.ts'
import { type LoadedEnv, stateRoot } from './loaded.ts'
import { finalProblems } from './problems.ts'
import { readSettings } from './settings.ts'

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

export interface GatherOptions extends EnvOptions {
  /** The bin's name. */
  name: string
  /** The environment that the process was started with. */
  launch: Environment
  /** It reads the whole config, so it is called only where the answer would change something. */
  readConfig: (source: { config: string; mode: string | undefined }) => ConfigFacts
  readFile?: (file: string) => FileRead
  /** More project files, below the usual ones. */
  alsoRead?: readonly string[]
  /** Values to use in place of the `.env` files, which are then not read. */
  fileLayers?: EnvLayer[]
  /** Changes what the `.env` files say, before it is merged under the `given` variables. */
  editFiles?: (files: FileLayers, given: Environment) => FileLayers
  /** Required variables that may stay unset this time. */
  optional?: readonly string[]
  /** Keeps this state apart from that of the config's own boots. */
  stateSubfolder?: string
  /** The config ships with the bin, so its user may have no project. */
  isBuiltIn?: boolean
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
  const readFile = readingOnce(options.readFile)
  const read =
    snapshotMode === 'replay' || options.fileLayers
      ? NO_FILES
      : readFileLayers({ ...options, cwd, config, mode, given, readFile, configFacts })
  const files = options.editFiles?.(read, given) ?? read

  // 2. Merge the layers, lowest first, over the declared defaults, and validate the result.
  const configDir = options.config === undefined ? undefined : dirname(config)
  const baseLayers: EnvLayer[] = [
    ...(options.fileLayers ?? files.layers),
    { name: 'launch', values: launch },
    { name: 'override', values: overrides },
    { name: 'computed', values: { CORDIS_APP_NAME: name, CORDIS_CONFIG_DIR: configDir } },
  ]
  const fields = { ...declarations?.variables }
  for (const one of options.optional ?? [])
    if (Object.hasOwn(fields, one)) fields[one] = { ...fields[one]!, required: false }
  const rules: Rules = {
    fields,
    checksSettings: true,
    prefixes: [declarations?.prefix, ...(declarations?.otherPrefixes ?? []), 'CORDIS_'],
    given,
    cwd,
    whereToSet: options.whereToSet ?? whereToSet(files, options.isBuiltIn),
  }
  const base = resolveDeclared(baseLayers, rules)

  // 3. Those values say where the secrets' files and the stored checksums are. Other values may
  // refer to a secret or a checksum, so an app that has either is merged again.
  const secrets = addSecretFiles(baseLayers, base, rules)
  const stateDir = join(
    stateFolder(stateRoot(base, cwd, given), config),
    options.stateSubfolder ?? '',
  )
  const sums = computeChecksums(declarations, dirname(config), checksumFile(stateDir, mode))
  const layers = [...secrets.layers, { name: 'computed', values: checksumValues(sums.checksums) }]
  const hasMore = secrets.files.length > 0 || sums.checksums.length > 0
  const resolved = hasMore ? resolveDeclared(layers, rules) : base

  const names = Object.keys({ ...fields, ...resolved.values })
  const env: LoadedEnv = {
    ...resolved,
    problems: [...files.problems, ...secrets.problems, ...sums.problems, ...resolved.problems],
    declaredNames: Object.keys(fields),
    mode,
    files: files.candidates,
    secretFiles: secrets.files,
    hasPipe: files.hasPipe,
    secrets: names.filter((variable) => isSecret(variable, fields[variable])),
    settings: readSettings(resolved.values),
    stateDir,
    checksums: sums.checksums,
  }

  // 4. Decide which of the problems stop the start.
  const usedNames = usedVariables && (() => [...usedVariables, ...configFacts().variables])
  return Object.freeze({ ...env, problems: Object.freeze(finalProblems(env, layers, usedNames)) })
}

/** Undefined where a project's `.env` is the usual place. */
function whereToSet({ folders, userFile }: FileLayers, isBuiltIn = false): string | undefined {
  if (folders.length > 0 && !isBuiltIn) return undefined
  return userFile ? `in ${displayPath(userFile)} or in the environment` : 'in the environment'
}
