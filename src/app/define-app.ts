// Refuses a definition that cannot be followed. The types do too, so this is for JavaScript callers.

import { parse } from 'node:path'
import { checkPatch } from '../config/patches/patch.ts'
import { placeInCode } from '../config/place.ts'
import { installFailLoud } from '../fail-loud.ts'
import { DECLARATIONS } from '../load-env.ts'
import { checkOptions, KINDS, type OptionKind } from '../report/options.ts'
import type { Problem } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import {
  type AppDefinition,
  type CommandOption,
  type FlagOption,
  type ProcessOptions,
  TOOL_NAMES,
} from './options.ts'

/**
 * Takes the options of `ownProcess` and keeps their types, so that the bin, its tools and its tests
 * share one value. Throws a `TypeError` that names the key at fault.
 */
export function defineApp<
  Values = Record<string, unknown>,
  const Flags = unknown,
  const CommandFlags = unknown,
  const CommandArgs = unknown,
  const Optional = unknown,
>(
  app: AppDefinition<Values, Flags, CommandFlags, CommandArgs, Optional>,
): AppDefinition<Values, Flags, CommandFlags, CommandArgs, Optional> {
  try {
    const options = app as ProcessOptions
    checkDefinition('defineApp()', options)
    checkPatches('the app', options)
    for (const [name, command] of Object.entries(options.commands ?? {}))
      checkPatches(`the command "${name}"`, command)
  } catch (mistake) {
    reportIfUncaught()
    throw mistake
  }
  return app
}

/** A bin that imports its definition at the top has not called `installFailLoud` yet. */
function reportIfUncaught(): void {
  const install = (): void => {
    const isHandled = process.listenerCount('uncaughtException') > 0
    if (!isHandled) installFailLoud(parse(String(process.argv[1])).name)
  }
  process.on('uncaughtExceptionMonitor', install)
  setImmediate(() => process.off('uncaughtExceptionMonitor', install))
}

/** A start would find these faults too, but only for the command that it runs. */
function checkPatches(owner: string, { patches = [] }: Pick<CommandOption, 'patches'>): void {
  const problems: Problem[] = []
  for (const patch of patches)
    if (typeof patch !== 'string' && !(patch instanceof URL) && !patch?.bundle)
      checkPatch(patch, placeInCode({ file: '' }), problems)
  if (problems.length === 0) return
  const { message, hint } = problems[0]!
  throw new TypeError(`in the "patches" of ${owner}, ${message}${hint ? `; ${hint}` : ''}`)
}

const matching = (pattern: RegExp) => (value: unknown) =>
  typeof value === 'string' && pattern.test(value)

const OPTIONS: Record<keyof ProcessOptions, OptionKind> = {
  version: KINDS.text,
  summary: KINDS.text,
  defaultConfig: KINDS.path,
  declarations: DECLARATIONS,
  builtins: KINDS.object,
  patches: KINDS.list,
  prepare: KINDS.function,
  resolveFrom: KINDS.paths,
  flags: KINDS.object,
  commands: KINDS.object,
  argv: KINDS.texts,
  projectEnv: KINDS.boolean,
  usedVariables: KINDS.texts,
  agent: KINDS.boolean,
  tools: [
    `true, false or a list of some of ${TOOL_NAMES.join(', ')}`,
    (value) =>
      typeof value === 'boolean' ||
      (Array.isArray(value) && value.every((name) => TOOL_NAMES.includes(name))),
  ],
}

const COMMAND_OPTIONS: Record<keyof CommandOption, OptionKind> = {
  summary: KINDS.text,
  args: KINDS.text,
  flags: KINDS.object,
  patches: KINDS.list,
  optional: KINDS.texts,
  run: KINDS.function,
}

/** @internal */
export function checkDefinition(owner: string, options: ProcessOptions): void {
  checkOptions(owner, options, OPTIONS)
  checkFlags({ ...options.flags })
  for (const [name, command] of Object.entries(options.commands ?? {})) {
    if (!/^[^\s-]\S*(?: [^\s-]\S*)*$/.test(name))
      throw new TypeError(`"${name}" cannot name a command; write words with one space between`)
    checkOptions(`the command "${name}"`, command, COMMAND_OPTIONS)
    checkFlags({ ...options.flags, ...command.flags })
    checkOptional(name, command, options)
  }
}

/** With no declarations of the bin's own, only the config's can tell. */
function checkOptional(name: string, command: CommandOption, app: ProcessOptions): void {
  const declared = app.declarations && Object.keys(app.declarations.variables)
  const stray = declared && command.optional?.find((variable) => !declared.includes(variable))
  if (stray === undefined) return
  const hint = didYouMean(stray, declared!) ?? 'declare it'
  throw new TypeError(
    `the option "optional" of the command "${name}" names ${stray}, which is not declared; ${hint}`,
  )
}

function checkFlags(flags: Record<string, FlagOption>): void {
  const owners = new Map<string, string>()
  for (const [name, flag] of Object.entries(flags)) {
    checkFlag(`the flag --${name}`, flag)
    const other = flag.short && owners.get(flag.short)
    if (other) throw new TypeError(`the flags --${other} and --${name} have the same "short"`)
    if (flag.short) owners.set(flag.short, name)
  }
}

function checkFlag(owner: string, flag: FlagOption): void {
  const { type, multiple } = { ...flag }
  if (type !== 'string' && type !== 'boolean')
    throw new TypeError(`the type of ${owner} must be "string" or "boolean"`)
  const isOfType = (value: unknown): boolean => typeof value === type
  checkOptions(owner, flag, {
    type: KINDS.text,
    short: ['one character', matching(/^[^-]$/)],
    multiple: KINDS.boolean,
    default: multiple
      ? [`a list of ${type}s`, (value) => Array.isArray(value) && value.every(isOfType)]
      : [`a ${type}`, isOfType],
    env: ["a variable's name", matching(/^[A-Za-z_][\w.-]*$/)],
    description: KINDS.text,
  })
}
