import { statSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { version } from '../../package.json'
import { attempt } from '../problems/cause.ts'
import { BootError } from '../problems/reporter.ts'
import { didYouMean } from '../problems/suggest.ts'
import { type Flag, SHARED_FLAGS } from './flags.ts'

export interface Syntax {
  /** As the help shows it after the bin's name, such as `run [config]`. */
  usage: string
  summary: string
  flags?: Record<string, Flag>
  /** What may follow `--`: another program's command line, or arguments for the plugins. */
  takesRest?: 'command' | 'arguments'
}

export interface Arguments {
  /** The one argument that is not a flag. */
  operand?: string
  flags: Record<string, string | true>
  /** What follows `--`, where the syntax takes it. */
  rest?: string[]
  mode?: string
  timeout?: number
  /** From `--patch`, as they were typed. */
  patches: string[]
  /** From `--env`. */
  overrides: Record<string, string>
}

const SHORT_FLAGS = new Map([
  ['h', 'help'],
  ['v', 'version'],
])

export function usageError(
  binName: string,
  message: string,
  hint = `see ${binName} --help`,
): BootError {
  return new BootError(binName, [{ code: 'usage', severity: 'error', message, hint }])
}

/** No message quotes a flag's value, which may be a secret. */
export function parseArguments(
  binName: string,
  argv: readonly string[],
  syntax: Syntax,
): Arguments {
  const known = new Map(Object.entries({ ...syntax.flags, ...SHARED_FLAGS }))
  const options = Object.fromEntries(
    [...known].map(([name, { value }]) => [name, { type: value ? 'string' : 'boolean' } as const]),
  )
  const parsed: Arguments = { flags: {}, patches: [], overrides: {} }

  for (const token of parseArgs({ args: [...argv], options, strict: false, tokens: true }).tokens) {
    if (token.kind === 'option-terminator') {
      const rest = argv.slice(token.index + 1)
      const namesConfig =
        syntax.takesRest === 'arguments' && parsed.operand === undefined && isConfigName(rest)
      if (syntax.takesRest && !namesConfig) return { ...parsed, rest }
    } else if (token.kind === 'positional') {
      if (parsed.operand !== undefined)
        throw usageError(binName, 'too many arguments', `usage: ${binName} ${syntax.usage}`)
      parsed.operand = token.value
    } else {
      const name = SHORT_FLAGS.get(token.name) ?? token.name
      const flag = known.get(name)
      if (!flag)
        throw usageError(
          binName,
          `unknown flag ${token.rawName}`,
          didYouMean(
            `--${name}`,
            [...known.keys()].map((key) => `--${key}`),
          ),
        )
      const isNextFlag = !token.inlineValue && token.value?.startsWith('--')
      const fault = store(parsed, name, flag, isNextFlag ? undefined : token.value)
      if (fault) throw usageError(binName, `--${name} ${fault}`)
    }
  }
  return parsed
}

/** `run -- app.yml` boots that file. */
function isConfigName([first, ...others]: readonly string[]): boolean {
  if (first === undefined || others.length > 0) return false
  return /\.(?:ya?ml|json)$/.test(first) || attempt(() => statSync(first).isFile()) === true
}

/** Returns what is wrong with the value, if anything. */
function store(
  parsed: Arguments,
  name: string,
  flag: Flag,
  value: string | undefined,
): string | undefined {
  if (!flag.value && value !== undefined) return 'takes no value'
  if (flag.value && !value) return `needs a value: ${placeholderOf(flag)}`
  if (Array.isArray(flag.value) && !flag.value.includes(value))
    return `must be one of ${flag.value.join(', ')}`
  if (flag.value === 'MS' && !/^[1-9]\d{0,8}$/.test(value!))
    return 'takes a whole number of milliseconds above 0'
  if (name === 'env') {
    const [, variable, text] = /^([A-Za-z_][\w.-]*)=(.*)$/s.exec(value!) ?? []
    if (!variable) return 'takes NAME=VALUE'
    parsed.overrides = { ...parsed.overrides, [variable]: text! }
  } else if (name === 'patch') {
    parsed.patches.push(value!)
  } else if (name === 'strict') {
    // As a variable, it reaches a worker and a supervised app too.
    parsed.overrides = { ...parsed.overrides, CORDIS_STRICT: '1' }
  } else if (name === 'timeout') {
    parsed.timeout = Number(value)
  } else if (name === 'mode') {
    parsed.mode = value
  } else {
    parsed.flags[name] = value ?? true
  }
}

function placeholderOf({ value = '' }: Flag): string {
  return [value].flat().join('|')
}

export function columns(rows: readonly (readonly [string, string])[]): string {
  const width = Math.max(...rows.map(([left]) => left.length))
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}\n`).join('')
}

/** What to print instead of running, for `--help` and `--version`. */
export function answerTo(
  binName: string,
  { flags }: Arguments,
  syntax: Syntax,
): string | undefined {
  if (flags.version) return `${version}\n`
  if (!flags.help) return
  const rows = Object.entries({ ...syntax.flags, ...SHARED_FLAGS }).map(
    ([name, flag]) => [`--${name} ${placeholderOf(flag)}`, flag.summary] as const,
  )
  return `Usage: ${binName} ${syntax.usage}\n\n${syntax.summary}\n\nFlags:\n${columns(rows)}`
}
