import { type Flags, placeholderOf } from '../app/arguments.ts'
import type { ProcessOptions } from '../app/options.ts'
import { type Tool, toolsOf } from '../tools/index.ts'

/** What the help is about. With neither, it is about the bin. */
export interface Topic {
  tool?: Tool
  command?: string
}

export function helpText(
  binName: string,
  options: ProcessOptions,
  topic: Topic,
  flags: Flags,
): string {
  const { commands = {}, summary = 'Start the plugins that a config lists.' } = options
  const about = topic.tool ?? (topic.command === undefined ? undefined : commands[topic.command])
  const commandRows = [
    ...Object.entries(commands).map(([command, one]) => [
      usageOf(options, { command }),
      one.summary,
    ]),
    ...Array.from(toolsOf(options).values(), (tool) => [tool.usage, tool.summary]),
  ]
  const flagRows = Array.from(flags, ([name, flag]) => [
    `${flag.short ? `-${flag.short},` : '   '} --${name} ${placeholderOf(flag)}`,
    flag.summary,
  ])
  const actionRows = Array.from(topic.tool?.actions ?? [], ([action, [args]]) => [action, args])
  const parts = [
    `Usage: ${binName} ${usageOf(options, topic)}`,
    about ? about.summary : summary,
    !about && commandRows.length > 0 && `Commands:\n${columns(commandRows)}`,
    actionRows.length > 0 && `Actions:\n${columns(actionRows)}`,
    `Flags:\n${columns(flagRows)}`,
  ]
  return `${parts.filter(Boolean).join('\n\n')}\n`
}

/** As the help shows it after the bin's name. */
export function usageOf({ commands = {} }: ProcessOptions, { tool, command }: Topic): string {
  if (tool) return tool.usage
  if (command) return `${command} ${commands[command]!.args ?? ''}`.trim()
  return Object.keys(commands).length > 0 ? 'COMMAND [flags]' : '[config] [flags]'
}

function columns(rows: readonly (string | undefined)[][]): string {
  const width = Math.max(...rows.map(([left]) => left!.length))
  return rows.map(([left, right = '']) => `  ${left!.padEnd(width)}  ${right}`.trimEnd()).join('\n')
}
