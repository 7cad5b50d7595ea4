import type { Syntax } from './arguments.ts'
import { COMMAND_FLAGS } from './flags.ts'
import type { Invocation } from './invocation.ts'
import { run } from './launch.ts'

/** Gives the exit status, or nothing if the command will end the process itself. */
export type Run = (invocation: Invocation) => Promise<number | undefined>

export interface Command extends Syntax {
  load(): Promise<{ run: Run }>
}

/** Each command's code is imported only when it is run. `run` is too common to be worth that. */
export const COMMANDS: Record<string, Command> = {
  run: {
    usage: 'run [config] [-- ARGUMENTS…]',
    summary: 'Boot a plugin tree.',
    takesRest: 'arguments',
    load: async () => ({ run }),
  },
  supervise: {
    usage: 'supervise [config] [-- COMMAND…]',
    summary: 'Run a plugin tree or a command, and restart it with a fresh environment.',
    flags: COMMAND_FLAGS.supervise,
    takesRest: 'command',
    load: () => import('./supervise.ts'),
  },
  check: {
    usage: 'check [config]',
    summary: 'List what would stop the start, and exit 1 if anything would.',
    flags: COMMAND_FLAGS.check,
    load: () => import('./check.ts'),
  },
  status: {
    usage: 'status [config]',
    summary: 'Describe the project, its entries, its variables and the running app.',
    flags: COMMAND_FLAGS.status,
    load: () => import('./status.ts'),
  },
  explain: {
    usage: 'explain [NAME-or-prefix]',
    summary: 'Say where a value came from, and what it shadowed.',
    flags: COMMAND_FLAGS.explain,
    load: () => import('./explain.ts'),
  },
  graph: {
    usage: 'graph [config]',
    summary: 'Draw the entries, their services and their start times.',
    flags: COMMAND_FLAGS.graph,
    load: () => import('./graph.ts'),
  },
  config: {
    usage: 'config [config]',
    summary: 'Print the composed tree, with the place of each entry and each patched value.',
    flags: COMMAND_FLAGS.config,
    load: () => import('./config.ts'),
  },
  enter: {
    usage: 'enter [config]',
    summary: "Print the project's variables as exports, for a shell or an .envrc.",
    flags: COMMAND_FLAGS.enter,
    load: () => import('./enter.ts'),
  },
  serve: {
    usage: 'serve [config]',
    summary: 'Serve the snapshot to programs.',
    flags: COMMAND_FLAGS.serve,
    load: () => import('./serve.ts'),
  },
  schema: {
    usage: 'schema [config]',
    summary: 'Print the declared variables, or a JSON Schema of the config.',
    flags: COMMAND_FLAGS.schema,
    load: () => import('./schema.ts'),
  },
}
