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
import { helpText, usageOf } from './help.ts'

type Request = CommandLine & { tool?: Tool }

/** Gives the text to print for `--help` or `--version`. Throws on wrong usage. */
export function readCommandLine(
  binName: string,
  argv: readonly string[],
  options: ProcessOptions,
): Request | string {
  const commands = new Map(Object.entries(options.commands ?? {}))
  const tools = toolsOf(options)
  const everyFlag = new Map([
    ...flagsOf(options, [], [...tools.values()]),
    ...flagsOf(options, [...commands.values()], []),
  ])
  const leading = leadingWords(argv, everyFlag)
  const [first] = leading
  const ownCommand = commandIn(leading, commands)
  if (first === 'help' && !ownCommand && commands.size + tools.size > 0)
    return readCommandLine(binName, ['--help', ...argv.toSpliced(argv.indexOf(first), 1)], options)

  const tool = ownCommand ? undefined : tools.get(first!)
  /** The command that a tool is to look at. */
  const subjectIn = (words: readonly string[]): string | undefined => {
    const named = commandIn(words, commands)
    return takesConfig(commands.get(named!)) ? undefined : named
  }
  const looksAtCommand = tool && tool.takes !== 'name' && tool.takes !== 'words'
  const command = ownCommand ?? (looksAtCommand ? subjectIn(leading.slice(1)) : undefined)
  const typed = leading.slice(tool ? 1 : 0)
  const wantsCommand = tool
    ? tool.usage.includes('[command]') && !isConfigName(typed.slice(0, 1))
    : commands.size > 0
  if (wantsCommand && !command && typed.length > 0) {
    // The word may be the value of a misspelt flag, and a secret. So that flag is refused first.
    const isGroup = [...commands.keys()].some((name) => name.startsWith(`${typed[0]} `))
    const words = typed.slice(0, isGroup ? 2 : 1)
    parseArguments(binName, argv.slice(0, argv.lastIndexOf(words.at(-1)!)), everyFlag, () => [])
    const isHelp = isGroup && argv.some((word) => word === '--help' || word === '-h')
    if (!isHelp) throw unknownCommand(binName, words, commands, tool ? [] : [...tools.keys()])
  }

  const spec = commands.get(command!)
  const known = flagsOf(options, spec ? [spec] : [], tool ? [tool] : [])
  const commandsWith = (flag: string): string[] =>
    [...commands, ...tools]
      .filter(([, { flags = {} }]) => Object.hasOwn(flags, flag))
      .map(([name]) => name)
  const parsed = parseArguments(binName, argv, known, commandsWith)
  if (parsed.flags.version) return `${options.version ?? version}\n`
  const topic = { tool, command }
  if (parsed.flags.help) return helpText(binName, options, topic, known)
  if (!tool && !command && commands.size > 0) throw usageError(binName, 'no command was given')

  // `supervise -- serve --port 80` means the bin's own command too.
  if (tool?.takes === 'command' && !command && subjectIn(parsed.rest ?? []))
    return readCommandLine(binName, argv.toSpliced(argv.indexOf('--'), 1), options)
  const words = parsed.words.slice(Number(Boolean(tool)) + (command?.split(' ').length ?? 0))
  const config = parsed.flags.config as string | undefined
  const line = { ...parsed, ...topic, words, config, hasPluginTool: tools.has('plugin') }
  const hint = `usage: ${binName} ${usageOf(options, topic)}`
  return withArguments(line, spec, (message) => usageError(binName, message, hint))
}

/** The longest command that these words begin with. */
function commandIn(
  words: readonly string[],
  commands: ReadonlyMap<string, unknown>,
): string | undefined {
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

/** Shares the words out among the config, the command and the plugins. */
function withArguments(
  line: Request,
  command: CommandOption | undefined,
  refuse: (message: string) => Error,
): Request {
  const { tool, words, rest = [] } = line
  if (tool?.takes === 'words') return { ...line, words: [...words, ...rest], rest: undefined }
  if (command && !takesConfig(command)) {
    const all = [...words, ...rest]
    const wanted = command.args?.match(/<[^>]*>\S*|\[[^\]]*\]\S*/g) ?? []
    const missing = wanted.filter((one) => one.startsWith('<'))[all.length]
    // A tool that starts nothing needs none of the command's arguments.
    if (missing && (!tool || tool.takes === 'command' || line.flags.boot))
      throw refuse(`${missing} is missing`)
    if (words.length > wanted.length && !/\.\.\.|…/.test(command.args ?? ''))
      throw refuse('too many arguments')
    return { ...line, words: all, rest: undefined }
  }

  const isForOthers = tool ? tool.takes === 'command' : words.length > 0 || !isConfigName(rest)
  const own = isForOthers ? words : [...words, ...rest]
  const isName = tool?.takes === 'name'
  if (isName && isConfigName(own.slice(1))) throw refuse('name the config with --config')
  if (own.length > (line.config === undefined || isName ? 1 : 0)) throw refuse('too many arguments')
  if (isName) return { ...line, words: own }
  const config = line.config ?? own[0]
  return { ...line, config, words: isForOthers && !tool ? rest : [] }
}

/** `run -- app.yml` boots that file. */
function isConfigName([first, ...others]: readonly string[]): boolean {
  if (first === undefined || others.length > 0) return false
  return /\.(?:ya?ml|json)$/.test(first) || attempt(() => statSync(first).isFile()) === true
}

function unknownCommand(
  binName: string,
  words: readonly string[],
  commands: ReadonlyMap<string, CommandOption>,
  tools: readonly string[],
): Error {
  const typed = words.join(' ')
  const names = [...commands.keys()]
  const inGroup = names.filter((name) => name.startsWith(`${words[0]} `))
  const choices = inGroup.length > 0 ? `write "${inGroup.join('" or "')}"` : undefined
  if (choices && words.length === 1)
    return usageError(binName, `"${typed}" is only the start of a command`, choices)
  const [runner] = [...commands].find(([, command]) => takesConfig(command)) ?? []
  const configHint = runner ? `did you mean "${runner} ${typed}"?` : 'name a config with --config'
  const hint = /\.(?:ya?ml|json)$/.test(typed)
    ? configHint
    : didYouMean(typed, [...names, ...tools, ...names.map((name) => name.split(' ')[0]!)])
  return usageError(binName, `unknown command "${typed}"`, hint ?? choices)
}
