import type { Arguments, Syntax } from '../process/arguments.ts'
import { run } from './run.ts'

/** Gives the exit status, or nothing if the command has taken over the process and will end it itself. */
export type Run = (args: Arguments, proc: NodeJS.Process) => Promise<number | undefined>

export interface Command extends Syntax {
  load(): Promise<{ run: Run }>
}

const JSON_FLAG = { summary: 'print JSON' }

/** Each command's code is imported only when it is run, except that `run` is too small and too common to be worth a file. */
export const COMMANDS: Record<string, Command> = {
  run: {
    usage: 'run [config]',
    summary: 'Boot a plugin tree.',
    load: async () => ({ run }),
  },
  supervise: {
    usage: 'supervise [config] [-- COMMAND…]',
    summary: 'Run a plugin tree or a command, and restart it with a fresh environment.',
    flags: {
      'watch': { summary: 'restart when the config, its includes, the .env files or the declarations change' },
      'stop-timeout': { value: 'MS', summary: 'how long the app may take to stop before it is killed (default 10000)' },
    },
    takesCommand: true,
    load: () => import('./supervise.ts'),
  },
  check: {
    usage: 'check [config]',
    summary: 'List what would stop the start, and exit 1 if anything would.',
    flags: { boot: { summary: 'really boot the tree, then dispose it' }, json: JSON_FLAG },
    load: () => import('./check.ts'),
  },
  status: {
    usage: 'status [config]',
    summary: 'Describe the project, its entries, its variables and the running app.',
    flags: { fast: { summary: 'run no project code, and take the rest from the cache' }, json: JSON_FLAG },
    load: () => import('./status.ts'),
  },
  explain: {
    usage: 'explain [NAME-or-prefix]',
    summary: 'Say where a value came from, and what it shadowed.',
    flags: { config: { value: 'FILE', summary: 'the config (default ./cordis.yml)' }, json: JSON_FLAG },
    load: () => import('./explain.ts'),
  },
  graph: {
    usage: 'graph [config]',
    summary: 'Draw the entries, their services and their start times.',
    flags: { format: { value: ['text', 'mermaid', 'dot'], summary: 'what to print (default text)' } },
    load: () => import('./graph.ts'),
  },
  enter: {
    usage: 'enter [config]',
    summary: "Print the project's variables as exports, for a shell or an .envrc.",
    flags: { shell: { value: ['bash', 'zsh', 'fish', 'direnv'], summary: 'what will read the exports (required)' } },
    load: () => import('./enter.ts'),
  },
  serve: {
    usage: 'serve [config]',
    summary: 'Serve the snapshot to programs.',
    flags: { http: { value: 'PORT', summary: 'over HTTP; 0 takes a free port' }, mcp: { summary: 'over MCP, on stdin and stdout' } },
    load: () => import('./serve.ts'),
  },
  schema: {
    usage: 'schema [config]',
    summary: 'Print the declared variables.',
    flags: { format: { value: ['json-schema', 'example', 'markdown'], summary: 'what to print (default json-schema)' } },
    load: () => import('./schema.ts'),
  },
}
