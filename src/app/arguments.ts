// The words of a command line, read against a list of flags.

import { parseArgs } from 'node:util'
import { problem } from '../report/problem.ts'
import { BootError } from '../report/reporter.ts'
import { didYouMean } from '../report/suggest.ts'
import type { Flag } from './flags.ts'
import type { FlagValues } from './options.ts'

/** `parseArguments` fills in what the flags say, and `readCommandLine` gives each word its place. */
export interface CommandLine {
  /** The bin's command: the one that is run, or that a tool is to look at. */
  command?: string
  /** As it was typed. */
  config?: string
  /** The words that are no flags. Once the command is known, only its arguments or a tool's. */
  words: string[]
  /** What follows `--`. */
  rest?: string[]
  /** Our flags. */
  flags: Record<string, string | true>
  /** The bin's own flags, as far as they were given. */
  own: Record<string, FlagValues[string]>
  mode?: string
  timeout?: number
  /** From `--patch`, as they were typed. */
  patches: string[]
  /** From `--env`, and from each flag that stands for a variable. */
  overrides: Record<string, string>
  /** The bin has the `plugin` tool, so a hint may suggest it. */
  hasPluginTool?: boolean
}

export type Flags = ReadonlyMap<string, Flag>

export function usageError(
  binName: string,
  message: string,
  hint = `see ${binName} --help`,
): BootError {
  return new BootError(binName, [problem('usage', { message, hint })])
}

export function tokensOf(
  argv: readonly string[],
  known: Flags,
): NonNullable<ReturnType<typeof parseArgs>['tokens']> {
  const options = Array.from(known, ([name, { value, short }]) => [
    name,
    { type: value ? 'string' : 'boolean', ...(short && { short }) },
  ])
  const config = { args: [...argv], options: Object.fromEntries(options) }
  return parseArgs({ ...config, strict: false, tokens: true }).tokens
}

/** No message quotes a flag's value, which may be a secret. */
export function parseArguments(
  binName: string,
  argv: readonly string[],
  known: Flags,
  ownersOfFlag: (flag: string) => string[],
): CommandLine {
  const parsed: CommandLine = { words: [], flags: {}, own: {}, patches: [], overrides: {} }
  for (const token of tokensOf(argv, known)) {
    if (token.kind === 'option-terminator') return { ...parsed, rest: argv.slice(token.index + 1) }
    if (token.kind === 'positional') {
      parsed.words.push(token.value)
      continue
    }
    // `--no-color` turns off the bin's own switch `--color`.
    const withoutNo = token.name.replace(/^no-/, '')
    const isNegated = !known.has(token.name) && known.get(withoutNo)?.own?.type === 'boolean'
    const name = isNegated ? withoutNo : token.name
    const flag = known.get(name)
    if (!flag) {
      const owners = ownersOfFlag(name)
        .map((command) => `"${command}"`)
        .join(', ')
      const spellings = Array.from(known.keys(), (key) => `--${key}`)
      const hint = owners ? `it belongs to ${owners}` : didYouMean(`--${name}`, spellings)
      throw usageError(binName, `unknown flag ${token.rawName}`, hint)
    }
    // In `--port --help`, the port has no value.
    const isNextFlag = !token.inlineValue && token.value?.startsWith('--')
    const value = isNextFlag ? undefined : token.value
    const fault = valueFault(flag, value) ?? store(parsed, name, flag, value ?? !isNegated)
    if (fault) throw usageError(binName, `--${name} ${fault}`)
  }
  return parsed
}

function valueFault(flag: Flag, value: string | undefined): string | undefined {
  if (!flag.value) return value === undefined ? undefined : 'takes no value'
  if (value === undefined || (value === '' && !flag.own))
    return `needs a value: ${placeholderOf(flag)}`
  if (Array.isArray(flag.value) && !flag.value.includes(value))
    return `must be one of ${flag.value.join(', ')}`
  if (flag.value === 'MS' && !flag.own && !/^[1-9]\d{0,8}$/.test(value))
    return 'takes a whole number of milliseconds above 0'
}

/** Adds one flag to `parsed`. Returns what is wrong with its value, if anything. */
function store(
  parsed: CommandLine,
  name: string,
  { own, variable }: Flag,
  value: string | boolean,
): string | undefined {
  if (own) {
    const earlier = Object.hasOwn(parsed.own, name) ? (parsed.own[name] as string[]) : []
    parsed.own[name] = own.multiple ? [...earlier, value] : value
  } else if (name === 'env') {
    const [, named, text] = /^([A-Za-z_][\w.-]*)=(.*)$/s.exec(String(value)) ?? []
    if (!named) return 'takes NAME=VALUE'
    parsed.overrides = { ...parsed.overrides, [named]: text! }
  } else if (name === 'patch') {
    parsed.patches.push(String(value))
  } else {
    parsed.flags[name] = value as string | true
  }
  if (variable) parsed.overrides[variable] = String(own ? parsed.own[name] : value)
}

export function placeholderOf({ value = '' }: Flag): string {
  return [value].flat().join('|')
}
