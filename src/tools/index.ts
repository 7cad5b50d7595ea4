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
  /** Its first words. Each has its arguments, and the least and the most of them. */
  actions?: Map<string, [args: string, least: number, most: number]>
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
    summary: 'Run the app or another program, and restart it with a fresh environment.',
    flags: { watch: { summary: 'restart when the config, the environment or a plugin changes' } },
    takes: 'command',
    load: () => import('./supervisor/command.ts'),
  },
  check: {
    summary: 'List what would stop the start, and exit 1 if anything would.',
    flags: { boot: { summary: 'really start the app, and then stop it' }, json },
    load: () => import('./check/command.ts'),
  },
  status: {
    summary: 'Describe the project, its entries, its variables and the running app.',
    flags: { fast: { summary: "use cached results, and run none of the project's code" }, json },
    load: () => import('./inspect/status.ts'),
  },
  explain: {
    summary: "Show where a variable's value came from, and which values it overrides.",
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
    summary: 'Print the config with its patches applied, and where each change came from.',
    flags: {
      evaluated: { summary: "show each plugin's final settings (runs the project's code)" },
      entry: { value: 'ID', summary: 'print only this entry' },
      json,
    },
    load: () => import('./inspect/config.ts'),
  },
  plugin: {
    summary: 'Install, set up and remove plugins, even if the app cannot start.',
    flags: { config: CONFIG_FLAG, json },
    takes: 'words',
    args: 'ACTION',
    actions: new Map([
      ['add', ['SPEC [KEY=VALUE…]', 1, Infinity]],
      ['remove', ['NAME-or-ID', 1, 1]],
      ['enable', ['ID-or-BUNDLE…', 1, Infinity]],
      ['disable', ['ID-or-BUNDLE…', 1, Infinity]],
      ['set', ['ID KEY=VALUE…', 2, Infinity]],
      ['list', ['[--json]', 0, 0]],
    ]),
    load: () => import('./plugin/index.ts'),
  },
  enter: {
    summary: "Print the project's variables as exports, for a shell or an .envrc.",
    flags: {
      shell: {
        value: ['bash', 'zsh', 'fish', 'direnv'],
        summary: 'the shell to print them for (required)',
      },
    },
    isOptIn: true,
    load: () => import('./inspect/enter.ts'),
  },
  serve: {
    summary: 'Serve what "status --json" prints, over HTTP or MCP.',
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
