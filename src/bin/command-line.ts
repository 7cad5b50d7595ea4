// What a bin's command line asks for: a start, a tool, or only an answer.

import { statSync } from 'node:fs'
import { version } from '../../package.json'
import { attempt } from '../report/cause.ts'
import { didYouMean } from '../report/suggest.ts'
import { type CommandLine, type Flags, parseArguments, tokensOf, usageError } from './arguments.ts'
import { flagsOf } from './flags.ts'
import { helpText, usageOf } from './help.ts'
import { type CommandOption, type ProcessOptions, takesConfig } from './options.ts'
import { type Tool, toolsOf } from './tools.ts'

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
  const [first, second] = leadingWords(argv, everyFlag)
  if (first === 'help' && !commands.has(first) && commands.size + tools.size > 0)
    return readCommandLine(binName, ['--help', ...argv.toSpliced(argv.indexOf(first), 1)], options)

  const tool = tools.get(first!)
  const isCommand = (word?: string): boolean =>
    commands.has(word!) && !takesConfig(commands.get(word!))
  const named = tool ? (tool.takes !== 'name' && isCommand(second) ? second : undefined) : first
  const refuseCommand = (word: string, candidates: ReadonlyMap<string, Tool>): never => {
    // The word may be the value of a misspelt flag, and a secret. So that flag is refused first.
    parseArguments(binName, argv.slice(0, argv.lastIndexOf(word)), everyFlag, () => [])
    throw unknownCommand(binName, word, commands, candidates)
  }
  if (!tool && first !== undefined && commands.size > 0 && !commands.has(first))
    refuseCommand(first, tools)
  const isTypo = tool?.usage.includes('[command]') && second && !named && !isConfigName([second])
  if (isTypo) refuseCommand(second, new Map())
  const command = commands.has(named!) ? named : undefined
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
  if (tool?.takes === 'command' && !command && isCommand(parsed.rest?.[0]))
    return readCommandLine(binName, argv.toSpliced(argv.indexOf('--'), 1), options)
  const words = parsed.words.slice(Number(Boolean(tool)) + Number(Boolean(command)))
  const line = { ...parsed, ...topic, words, config: parsed.flags.config as string | undefined }
  const hint = `usage: ${binName} ${usageOf(options, topic)}`
  return withArguments(line, spec, (message) => usageError(binName, message, hint))
}

/** The first two words that are no flags and no values of flags. */
function leadingWords(argv: readonly string[], known: Flags): (string | undefined)[] {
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
  word: string,
  commands: ReadonlyMap<string, CommandOption>,
  tools: ReadonlyMap<string, Tool>,
): Error {
  const [runner] = [...commands].find(([, command]) => takesConfig(command)) ?? []
  const configHint = runner ? `did you mean "${runner} ${word}"?` : 'name a config with --config'
  const hint = /\.(?:ya?ml|json)$/.test(word)
    ? configHint
    : didYouMean(word, [...commands.keys(), ...tools.keys()])
  return usageError(binName, `unknown command "${word}"`, hint)
}
