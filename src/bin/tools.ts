// The commands that we add to a bin. The code of each is imported only when it is run.

import { type Flag, TOOL_FLAGS } from './flags.ts'
import type { ProcessOptions, ToolName } from './options.ts'

export interface Tool {
  name: ToolName
  usage: string
  summary: string
  flags: Record<string, Flag>
  /** Its argument is a config, unless it is a variable's name. `command` takes one after `--`. */
  takes?: 'name' | 'command'
}

const SUMMARIES: Record<ToolName, string> = {
  supervise: 'Run the app or a command, and restart it with a fresh environment.',
  check: 'List what would stop the start, and exit 1 if anything would.',
  status: 'Describe the project, its entries, its variables and the running app.',
  explain: 'Say where a value came from, and what it shadowed.',
  graph: 'Draw the entries, their services and their start times.',
  config: 'Print the composed tree, with the place of each entry and each patched value.',
  enter: "Print the project's variables as exports, for a shell or an .envrc.",
  serve: 'Serve the snapshot to programs.',
  schema: 'Print the declared variables, or a JSON Schema of the config.',
}

/** A command of the bin's own hides the tool of that name. */
export function toolsOf({ tools, commands = {} }: ProcessOptions): Map<string, Tool> {
  const all = Object.keys(SUMMARIES) as ToolName[]
  const usual = all.filter((name) => name !== 'enter' && name !== 'serve')
  const wanted = tools === true ? usual : tools || []
  const names = all.filter((name) => wanted.includes(name) && !Object.hasOwn(commands, name))
  const hasCommands = Object.values(commands).some(({ args }) => args !== '[config]')
  return new Map(names.map((name) => [name, toolOf(name, hasCommands ? '[command]' : '[config]')]))
}

function toolOf(name: ToolName, subject: string): Tool {
  const tool = { name, summary: SUMMARIES[name], flags: TOOL_FLAGS[name] }
  if (name === 'explain') return { ...tool, usage: 'explain [NAME-or-prefix]', takes: 'name' }
  if (name !== 'supervise') return { ...tool, usage: `${name} ${subject}` }
  return { ...tool, usage: `supervise ${subject} [-- PROGRAM…]`, takes: 'command' }
}
