// The one way from a bin into `tools/`. The code of each tool is imported only when it is run.

import { CONFIG_FLAG, type Flag } from '../app/flags.ts'
import type { Invocation } from '../app/invocation.ts'
import { type ProcessOptions, takesConfig, type ToolName } from '../app/options.ts'
import type { ChildEnv, ChildEnvOptions, ChildEnvReaders } from './supervisor/child-env.ts'
import type { SuperviseOptions } from './supervisor/supervised-app.ts'

export type { ChildEnv, ChildEnvOptions, ChildEnvReaders, SuperviseOptions }

interface ToolDefinition {
  summary: string
  /** Besides those that every command takes. The tool reads them from `args.flags`. */
  flags: Record<string, Flag>
  /**
   * Its argument is a config, unless it is a variable's name. `command` takes one after `--`, and
   * `words` are the tool's own to read.
   */
  takes?: 'name' | 'command' | 'words'
  /** What follows its name in the help, if that is not the usual for what it takes. */
  args?: string
  /** `tools: true` leaves it out. */
  isOptIn?: boolean
  /** `run` gives the exit status, or nothing if it will end the process itself. */
  load(): Promise<{ run(invocation: Invocation): Promise<number | void> }>
}

export interface Tool extends ToolDefinition {
  /** As the help shows it after the bin's name. */
  usage: string
}

const json = { summary: 'print JSON' }

/** In the order of the help. */
export const TOOLS: Record<ToolName, ToolDefinition> = {
  init: {
    summary: 'Make a TypeScript app in this folder. It overwrites nothing.',
    flags: {},
    takes: 'words',
    args: '',
    isOptIn: true,
    load: () => import('./init.ts'),
  },
  supervise: {
    summary: 'Run the app or a command, and restart it with a fresh environment.',
    flags: { watch: { summary: 'restart when the config, the environment or a plugin changes' } },
    takes: 'command',
    load: () => import('./supervisor/command.ts'),
  },
  check: {
    summary: 'List what would stop the start, and exit 1 if anything would.',
    flags: { boot: { summary: 'really boot the tree, then dispose it' }, json },
    load: () => import('./check/command.ts'),
  },
  status: {
    summary: 'Describe the project, its entries, its variables and the running app.',
    flags: { fast: { summary: 'run no project code, and take the rest from the cache' }, json },
    load: () => import('./inspect/status.ts'),
  },
  explain: {
    summary: 'Say where a value came from, and what it shadowed.',
    flags: { config: CONFIG_FLAG, json },
    takes: 'name',
    args: '[NAME-or-prefix]',
    load: () => import('./inspect/explain.ts'),
  },
  graph: {
    summary: 'Draw the entries, their services and their start times.',
    flags: {
      format: { value: ['text', 'mermaid', 'dot'], summary: 'what to print (default text)' },
    },
    load: () => import('./inspect/graph.ts'),
  },
  config: {
    summary: 'Print the composed tree, with the place of each entry and each patched value.',
    flags: {
      evaluated: { summary: 'show what each plugin would get, which runs project code' },
      entry: { value: 'ID', summary: 'print only this entry' },
      json,
    },
    load: () => import('./inspect/config.ts'),
  },
  plugin: {
    summary: 'Install, set up and remove plugins. It works while the app does not.',
    flags: { config: CONFIG_FLAG, json },
    takes: 'words',
    args: 'add|remove|enable|disable|set|list …',
    load: () => import('./plugin/index.ts'),
  },
  enter: {
    summary: "Print the project's variables as exports, for a shell or an .envrc.",
    flags: {
      shell: {
        value: ['bash', 'zsh', 'fish', 'direnv'],
        summary: 'what will read the exports (required)',
      },
    },
    isOptIn: true,
    load: () => import('./inspect/enter.ts'),
  },
  serve: {
    summary: 'Serve the snapshot to programs.',
    flags: {
      http: { value: 'PORT', summary: 'over HTTP; 0 takes a free port' },
      mcp: { summary: 'over MCP, on stdin and stdout' },
    },
    isOptIn: true,
    load: () => import('./inspect/serve/command.ts'),
  },
  schema: {
    summary: 'Print the declared variables, or a JSON Schema of the config.',
    flags: {
      format: {
        value: ['json-schema', 'example', 'markdown', 'config'],
        summary: 'what to print (default json-schema)',
      },
    },
    load: () => import('./inspect/schema.ts'),
  },
}

/** The tools of one bin, by name. A command of the bin's own hides the tool of that name. */
export function toolsOf({ tools, commands = {} }: ProcessOptions): Map<string, Tool> {
  const subject = Object.values(commands).every(takesConfig) ? '[config]' : '[command]'
  const chosen = new Map<string, Tool>()
  for (const [name, tool] of Object.entries(TOOLS)) {
    const isWanted = tools === true ? !tool.isOptIn : tools && tools.includes(name as ToolName)
    const args = tool.args ?? (tool.takes === 'command' ? `${subject} [-- PROGRAM…]` : subject)
    if (isWanted && !Object.hasOwn(commands, name))
      chosen.set(name, { ...tool, usage: `${name} ${args}`.trim() })
  }
  return chosen
}

/**
 * Runs an app, and restarts it with a fresh environment. It handles this process's signals until it
 * gives the status to exit with.
 */
export async function supervise(
  binName: string,
  options: SuperviseOptions = {},
  proc: Pick<NodeJS.Process, 'on' | 'off'> = process,
): Promise<number> {
  const { Supervisor } = await import('./supervisor/supervisor.ts')
  return new Supervisor(binName, options).run(proc)
}

/** Reads the `.env` layers and the declarations afresh, for a child. It never rejects. */
export async function resolveChildEnv(
  binName: string,
  options?: ChildEnvOptions,
): Promise<ChildEnv> {
  const childEnv = await import('./supervisor/child-env.ts')
  return childEnv.resolveChildEnv(binName, options)
}
