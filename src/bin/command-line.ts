// What a bin's command line asks for: a start, a tool, or only an answer.

import { statSync } from 'node:fs'
import { version } from '../../package.json'
import {
  type CommandLine,
  type Flags,
  parseArguments,
  tokensOf,
  usageError,
} from '../app/arguments.ts'
import { flagsOf } from '../app/flags.ts'
import { type CommandOption, type ProcessOptions, takesConfig } from '../app/options.ts'
import { attempt } from '../report/cause.ts'
import { didYouMean } from '../report/suggest.ts'
import { type Tool, toolsOf } from '../tools/index.ts'
import { helpText, type Topic, usageOf } from './help.ts'

type Request = CommandLine & Topic

/** What a bin's first words can name. */
interface Choices {
  commands: ReadonlyMap<string, CommandOption>
  tools: ReadonlyMap<string, Tool>
}

/** Gives the text to print for `--help` or `--version`. Throws on wrong usage. */
export function readCommandLine(
  binName: string,
  argv: readonly string[],
  options: ProcessOptions,
): Request | string {
  const commands = new Map(Object.entries(options.commands ?? {}))
  const tools = toolsOf(options)
  const choices = { commands, tools }

  // 1. Find the tool and the command. Any flag of the bin may stand before them.
  const everyFlag = new Map([
    ...flagsOf(options, [], [...tools.values()]),
    ...flagsOf(options, [...commands.values()], []),
  ])
  const leading = leadingWords(argv, everyFlag)
  const { tool, command, unknown } = findTopic(leading, choices)
  if (leading[0] === 'help' && !command && commands.size + tools.size > 0)
    return readCommandLine(binName, ['--help', ...without(argv, 'help')], options)
  if (unknown) {
    // The word may be the value of a misspelt flag, and a secret. So that flag is refused first.
    parseArguments(binName, argv.slice(0, argv.lastIndexOf(unknown.at(-1)!)), everyFlag, () => [])
    const asksForHelp = argv.includes('--help') || argv.includes('-h')
    if (!asksForHelp || commandsStartingWith(unknown[0]!, commands).length === 0)
      throw unknownCommand(binName, unknown, commands, tool ? [] : [...tools.keys()])
  }

  // 2. Read the flags that those two take.
  const definition = commands.get(command!)
  const known = flagsOf(options, definition ? [definition] : [], tool ? [tool] : [])
  const parsed = parseArguments(binName, argv, known, (flag) => ownersOfFlag(flag, choices))
  if (parsed.flags.version) return `${options.version ?? version}\n`
  if (parsed.flags.help) return helpText(binName, options, { tool, command }, known)
  if (!tool && !command && commands.size > 0) throw usageError(binName, 'no command was given')
  // `supervise -- serve --port 80` means the bin's own command too.
  if (tool?.takes === 'command' && !command && commandForTool(parsed.rest ?? [], commands))
    return readCommandLine(binName, without(argv, '--'), options)

  // 3. Give the other words to the config, the command or the plugins.
  const nameLength = (tool ? 1 : 0) + (command?.split(' ').length ?? 0)
  const request = {
    ...parsed,
    tool,
    command,
    words: parsed.words.slice(nameLength),
    config: parsed.flags.config as string | undefined,
    mode: parsed.flags.mode as string | undefined,
    timeout: Number(parsed.flags.timeout) || undefined,
    hasPluginTool: tools.has('plugin'),
  }
  const hint = `usage: ${binName} ${usageOf(options, { tool, command })}`
  return assignWords(request, definition, (message) => usageError(binName, message, hint))
}

/** `unknown` has the words that stand where a command belongs, and name none. */
function findTopic(leading: readonly string[], choices: Choices): Topic & { unknown?: string[] } {
  const { commands, tools } = choices
  const ownCommand = commandIn(leading, commands)
  if (ownCommand) return { command: ownCommand }
  const tool = tools.get(leading[0]!)
  if (tool?.takes === 'name' || tool?.takes === 'words') return { tool }

  const typed = tool ? leading.slice(1) : leading
  const command = tool && commandForTool(typed, commands)
  const expectsCommand = tool
    ? tool.usage.includes('[command]') && !isConfigName(typed.slice(0, 1))
    : commands.size > 0
  if (command || !expectsCommand || typed.length === 0) return { tool, command }
  const hasSecondWord = commandsStartingWith(typed[0]!, commands).length > 0
  return { tool, unknown: typed.slice(0, hasSecondWord ? 2 : 1) }
}

/** The command that a tool is to look at. One that only boots a config adds nothing to the tree. */
function commandForTool(
  words: readonly string[],
  commands: Choices['commands'],
): string | undefined {
  const command = commandIn(words, commands)
  return takesConfig(commands.get(command!)) ? undefined : command
}

/** Such as `orders import` and `orders list`, for `orders`. */
function commandsStartingWith(word: string, commands: Choices['commands']): string[] {
  return [...commands.keys()].filter((name) => name.startsWith(`${word} `))
}

function ownersOfFlag(flag: string, { commands, tools }: Choices): string[] {
  return [...commands, ...tools]
    .filter(([, { flags = {} }]) => Object.hasOwn(flags, flag))
    .map(([name]) => name)
}

function without(argv: readonly string[], word: string): string[] {
  return argv.toSpliced(argv.indexOf(word), 1)
}

/** The longest command that these words begin with. */
function commandIn(words: readonly string[], commands: Choices['commands']): string | undefined {
  return [...commands.keys()]
    .filter((name) => name.split(' ').every((word, index) => word === words[index]))
    .sort((a, b) => b.length - a.length)[0]
}

/** The words that are no flags and no values of flags. */
function leadingWords(argv: readonly string[], known: Flags): string[] {
  const end = argv.indexOf('--')
  return tokensOf(end < 0 ? argv : argv.slice(0, end), known).flatMap((token) =>
    token.kind === 'positional' ? [token.value] : [],
  )
}

function assignWords(
  request: Request,
  command: CommandOption | undefined,
  refuse: (message: string) => Error,
): Request {
  const { tool, words, rest = [] } = request
  const all = [...words, ...rest]
  if (tool?.takes === 'words') return { ...request, words: all, rest: undefined }

  if (command && !takesConfig(command)) {
    const { args: usage = '' } = command
    const wanted = usage.match(/<[^>]*>\S*|\[[^\]]*\]\S*/g) ?? []
    const missing = wanted.filter((one) => one.startsWith('<'))[all.length]
    // A tool that starts nothing needs none of the command's arguments.
    const startsApp = !tool || tool.takes === 'command' || request.flags.boot
    const where = tool ? ` after "${request.command}"` : ''
    if (missing && startsApp) throw refuse(`${missing} is missing${where}`)
    if (words.length > wanted.length && !/\.\.\.|…/.test(usage)) throw refuse('too many arguments')
    return { ...request, words: all, rest: undefined }
  }

  if (tool?.takes === 'name') {
    if (isConfigName(all.slice(1))) throw refuse('name the config with --config')
    if (all.length > 1) throw refuse('too many arguments')
    return { ...request, words: all }
  }

  // What follows `--` is for a supervised program or for the plugins, unless it is just a config.
  const isRestPassedOn = tool ? tool.takes === 'command' : words.length > 0 || !isConfigName(rest)
  const configs = isRestPassedOn ? [...words] : all
  if (request.config !== undefined) configs.push(request.config)
  if (configs.length > 1) throw refuse('too many arguments')
  return { ...request, config: configs[0], words: isRestPassedOn && !tool ? rest : [] }
}

/** `run -- app.yml` boots that file. */
function isConfigName([first, ...others]: readonly string[]): boolean {
  if (first === undefined || others.length > 0) return false
  return /\.(?:ya?ml|json)$/.test(first) || attempt(() => statSync(first).isFile()) === true
}

function unknownCommand(
  binName: string,
  words: readonly string[],
  commands: Choices['commands'],
  tools: readonly string[],
): Error {
  const typed = words.join(' ')
  const names = [...commands.keys()]
  const inGroup = commandsStartingWith(words[0]!, commands)
  const choices = inGroup.length > 0 ? `write "${inGroup.join('" or "')}"` : undefined
  if (choices && words.length === 1)
    return usageError(binName, `"${typed}" is only the start of a command`, choices)
  const [bootsConfig] = [...commands].find(([, command]) => takesConfig(command)) ?? []
  const configHint = bootsConfig
    ? `did you mean "${bootsConfig} ${typed}"?`
    : 'name a config with --config'
  const hint = /\.(?:ya?ml|json)$/.test(typed)
    ? configHint
    : didYouMean(typed, [...names, ...tools, ...names.map((name) => name.split(' ')[0]!)])
  return usageError(binName, `unknown command "${typed}"`, hint ?? choices)
}
