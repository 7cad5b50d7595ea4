// What a test boots: a config with its options, or an app with a command line.

import { createApp } from '../app/app.ts'
import type { CommandLine } from '../app/arguments.ts'
import { checkDefinition } from '../app/define-app.ts'
import { spellFlags } from '../app/flags.ts'
import { appOf, type ParsedCommand } from '../app/invocation.ts'
import type { Launcher } from '../app/launcher.ts'
import type { ProcessOptions } from '../app/options.ts'
import { readCommandLine } from '../bin/command-line.ts'
import type { BootOptions } from '../boot/options.ts'
import { absolutePath } from '../config/path.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { DECLARATIONS } from '../load-env.ts'
import { checkOptions, KINDS, type OptionKind } from '../report/options.ts'
import type { Position } from '../report/problem.ts'
import type { Environment } from '../system/folders.ts'

export interface TestOptions
  extends
    Pick<
      BootOptions,
      'patches' | 'import' | 'builtins' | 'prepare' | 'resolveFrom' | 'timeout' | 'strict'
    >,
    Partial<Pick<Launcher, 'name' | 'command' | 'args' | 'flags'>> {
  /** For an app: its command line, without the bin's name. */
  argv?: readonly string[]
  /** The app's whole environment, before the declared defaults. The shell's is not used. */
  env?: Environment
  /** By default, the app's, or those of the `cordis.env.*` beside the config. */
  declarations?: EnvDeclarations
  /** Chooses the mode's patch file. `patches` override it. */
  mode?: string
}

const OPTIONS: Record<keyof TestOptions, OptionKind> = {
  env: KINDS.variables,
  argv: KINDS.texts,
  patches: [
    'a list of patches and their files',
    (value) => typeof value === 'object' || typeof value === 'string',
  ],
  import: KINDS.function,
  mode: KINDS.text,
  declarations: DECLARATIONS,
  name: KINDS.text,
  command: KINDS.text,
  args: KINDS.texts,
  flags: KINDS.object,
  builtins: KINDS.object,
  prepare: KINDS.function,
  resolveFrom: KINDS.paths,
  timeout: KINDS.milliseconds,
  strict: KINDS.boolean,
}

/** @internal A config counts as an app with no options and no command line. Throws on wrong usage. */
export function testTargetOf(
  given: string | URL | ProcessOptions,
  options: TestOptions,
  caller: Position | undefined,
): ParsedCommand {
  checkOptions('bootForTest()', options, OPTIONS)
  const isConfig = typeof given === 'string' || given instanceof URL
  const target = isConfig ? configTarget(given, options) : appTarget(given, options)
  const { app } = target
  const { declarations, resolveFrom = [], patches = [] } = options
  const withOptions = createApp({
    ...app,
    ...(declarations && { declarations, declarationFiles: [] }),
    builtins: { ...app.builtins, ...options.builtins },
    resolveFrom: [...[resolveFrom].flat().map(String), ...app.resolveFrom],
    async prepare(ctx) {
      await app.prepare?.(ctx)
      await options.prepare?.(ctx)
    },
    mode: app.mode ?? options.mode,
    timeout: app.timeout ?? options.timeout,
    overrides: { ...(options.strict && { CORDIS_STRICT: '1' }), ...app.overrides },
    // A test does not depend on the files of whoever runs it.
    userPatch: undefined,
    lastPatches: [...(app.lastPatches ?? []), ...[patches].flat()],
    caller,
  })
  return { ...target, app: withOptions }
}

function configTarget(config: string | URL, options: TestOptions): ParsedCommand {
  const { name = 'test', env: launch = {}, argv, command, args = [], flags = {} } = options
  if (argv) throw new TypeError('bootForTest() takes "argv" only with what defineApp() returns')
  const call = { command, args, flags }
  const app = createApp({ name, launch, config: absolutePath(config), call })
  return { name, options: {}, args: readCommandLine(name, [], {}) as CommandLine, app }
}

function appTarget(definition: ProcessOptions, options: TestOptions): ParsedCommand {
  checkDefinition('the app given to bootForTest()', definition)
  const { name = 'test', env: launch = {}, argv, command, args = [], flags = {} } = options
  const fromOptions = [...(command?.split(' ') ?? []), ...spellFlags(flags)]
  if (args.length > 0) fromOptions.push('--', ...args)
  if (argv && fromOptions.length > 0)
    throw new TypeError('bootForTest() takes "argv", or "command", "args" and "flags", not both')
  // With no command line, it is the tree that all commands share.
  const toRead = argv || command ? definition : { ...definition, commands: undefined }
  const line = readCommandLine(name, argv ?? fromOptions, toRead)
  if (typeof line === 'string' || line.tool) {
    const advice = 'test a standard command or --help in a child process'
    throw new TypeError(`this "argv" does not start the app; ${advice}`)
  }
  const parsed = { name, options: definition, args: line }
  return { ...parsed, app: appOf(parsed, { launch }) }
}
