import { JSON_SCHEMA, loadAll, type LoadOptions, Type, type YAMLException } from 'js-yaml'
import { type Problem, problem } from '../../report/problem.ts'
import { QUOTE_EXPRESSION } from '../entry.ts'
import { CONFIG_LIMITS } from './limits.ts'

const OPTIONS = {
  // JSON is YAML too, so one parser reads both and places errors in both.
  schema: JSON_SCHEMA.extend({
    implicit: [
      new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
    ],
    explicit: [
      new Type('tag:yaml.org,2002:js', {
        kind: 'scalar',
        resolve: (text) => text !== null,
        construct: (source: string) => ({ __jsExpr: source }),
      }),
    ],
  }),
  maxDepth: CONFIG_LIMITS.nesting,
  maxTotalMergeKeys: 20 * CONFIG_LIMITS.entries,
}

/** The parser's reasons that need a remedy, or that would quote a value which may be a password. */
const REWORDED: [RegExp, message: string, hint: string][] = [
  [/^tab characters/, 'tab characters must not be used in indentation', 'indent with spaces'],
  [
    /\btag\b/,
    'unknown or misused tag',
    'write !!js before an expression, and put quotes around text that starts with !',
  ],
  [/^unidentified alias/, 'this alias has no anchor', 'put quotes around text that starts with *'],
  [/^nesting exceeded/, `nests past the limit of ${CONFIG_LIMITS.nesting} levels`, 'flatten it'],
]

interface ParserState {
  position: number
  result: unknown
  anchor: string | null
}

/** The documents that hold something. A stray `---` makes an empty one. */
export function parseYaml(
  text: string,
  listener?: (event: string, state: ParserState) => void,
): unknown[] {
  const options = { ...OPTIONS, listener: listener as LoadOptions['listener'] }
  return loadAll(text, null, options).filter((document) => document !== null)
}

/** Built from `reason` and `mark`, since the error's own message quotes the lines nearby. */
export function syntaxProblem(file: string, error: unknown): Problem {
  const { reason, mark } = error as YAMLException
  const [, message = reason, hint] = REWORDED.find(([pattern]) => pattern.test(reason)) ?? []
  return problem('config-syntax', {
    message,
    hint: quotingHint(mark) ?? hint ?? spacingHint(mark),
    position: { file, line: mark.line + 1, column: mark.column + 1 },
  })
}

function quotingHint({ buffer, position, column }: YAMLException['mark']): string | undefined {
  const line = buffer.slice(position - column).split(/[\r\n]/, 1)[0]!
  const expressionAt = line.search(/!!js +\S/)
  // After a comma, the fault may lie in the next item of a map or a list.
  const isInside = expressionAt >= 0 && /^[^,]+$/.test(line.slice(expressionAt, column))
  if (isInside) return QUOTE_EXPRESSION
  if (buffer[position] === '@') return 'put quotes around a name that starts with @'
}

/** The parser notices `port:81` only on a line after it. */
function spacingHint({ buffer, line }: YAMLException['mark']): string | undefined {
  const first = Math.max(line - 1, 0)
  const lines = buffer.split(/\r\n?|\n/).slice(first, line + 1)
  const at = lines.findIndex((text) =>
    /^ *(?:- +(?:id|name)|[a-z_][\w-]*):(?!\/\/|\S*: )\S/i.test(text),
  )
  if (at >= 0) return `add a space after the colon on line ${first + at + 1}`
}
