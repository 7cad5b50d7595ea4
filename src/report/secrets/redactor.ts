// Masks secrets in text. values.ts finds the known ones, and forms.ts finds others by their form.

import type { Context } from 'cordis'
import { groupBy, setOwn } from '../collections.ts'
import type { AnyProblem } from '../problem.ts'
import { secretsInConfig } from './data.ts'
import { type NameRule, secretsInValue, secretSpans, type Span } from './forms.ts'
import { isSecretName, MASK } from './names.ts'
import { readableSchema } from './schema.ts'
import { DISTINCTIVE_LENGTH, outside, valueFinder, type ValueFinder } from './values.ts'

/** What one environment or one boot knows to be secret. */
export interface Secrets {
  /** Variables that are secret whatever their names look like. */
  names?: readonly string[]
  /** Variables that are declared to be no secret, whatever their names look like. */
  publicNames?: readonly string[]
  /** Values of variables, overridden ones too. Their names decide which are secret. */
  variables?: readonly (readonly [name: string, value: string])[]
  values?: readonly string[]
}

/** A running plugin's config, and the plugin's `Config`. */
export interface LiveConfig {
  config: unknown
  schema?: unknown
}

/** Masks a text. `about.secrets` are masked too, and `about.entry` stays readable. */
export type Mask = (text: string, about?: Partial<AnyProblem>) => string

/** A global symbol, since a plugin may come from another copy of this package. */
const ON_CONTEXT = Symbol.for('cordis-boot.redactor')

/** Masks the secrets of `process.env`, those that it is given, and what the rules find by form. */
export class Redactor {
  readonly #values = new Set<string>()
  readonly #inherited: () => Secrets[]
  #liveConfigs: () => Iterable<LiveConfig> = () => []

  /** `inherited` is called each time that text is masked. */
  constructor(inherited: () => Secrets[] = () => []) {
    this.#inherited = inherited
  }

  add(value: string): void {
    this.#values.add(value)
  }

  /** `live` is called each time that text is masked, and no config is read before that. */
  watchConfigs(live: () => Iterable<LiveConfig>): void {
    this.#liveConfigs = live
  }

  secrets(): Secrets[] {
    const bySchema = [...groupBy(this.#liveConfigs(), ({ schema }) => schema)]
    const inConfigs = bySchema.flatMap(([schema, users]) => {
      const readable = readableSchema(schema)
      return users.flatMap(({ config }) => secretsInConfig(config, readable))
    })
    // Short values are left out, since on other plugins' lines they would be ordinary words.
    const long = inConfigs.filter((value) => value.length >= DISTINCTIVE_LENGTH)
    return [...this.#inherited(), { values: [...this.#values, ...long] }]
  }

  mask(text: string): string {
    return this.masker()(text)
  }

  /** For many texts: the secrets are looked up once. */
  masker(): Mask {
    const { findValues, isSecret } = combine(this.secrets())
    return (text, { entry, secrets = [] } = {}) => {
      const found = [...findValues(text), ...valueFinder(secrets)(text)]
      const byValue = outside(occurrences(text, entry), found)
      return replaceSpans(text, [...secretSpans(text, isSecret), ...byValue])
    }
  }

  /**
   * Masks only known secrets, for text that must stay whole. `showsCommands` leaves a secret that
   * looks like a shell command, or a `.env` could hide the command that a user is asked to allow.
   * `maskFor` gives what stands for a secret, as the text spells it.
   */
  exactMasker({ showsCommands = false, maskFor = plainMask } = {}): Mask {
    const { findValues } = combine(this.secrets())
    const isShown = (part: string): boolean =>
      showsCommands && /\s/.test(part) && /[;&|`$<>]/.test(part)
    return (text) => {
      const hidden = findValues(text).filter((span) => !isShown(text.slice(...span)))
      return replaceSpans(text, hidden, maskFor)
    }
  }
}

/** The redactor of a context's tree. The first call sets it, to `initial` if that is given. */
export function redactorOf(ctx: Context, initial = new Redactor()): Redactor {
  const root = (ctx.root ?? ctx) as { [ON_CONTEXT]?: Redactor }
  return (root[ON_CONTEXT] ??= initial)
}

/** A copy that is safe to print whole: its text is masked, and `cause` is not enumerable. */
export function maskProblem<P extends AnyProblem>(problem: P, mask: Mask): P {
  const masked: AnyProblem = { ...problem }
  for (const key of ['secrets', 'patchOrigin', 'id', 'subject', 'affects'] as const)
    delete masked[key]
  for (const key of ['message', 'hint', 'entry'] as const)
    if (problem[key]) masked[key] = mask(problem[key], problem)
  if (problem.cause !== undefined) setOwn(masked, 'cause', problem.cause, false)
  return masked as P
}

export function maskProblems<P extends AnyProblem>(
  problems: readonly P[],
  redactor: Redactor,
): P[] {
  if (problems.length === 0) return []
  const mask = redactor.masker()
  return problems.map((problem) => maskProblem(problem, mask))
}

/** Every secret value of these sources and of `process.env`, and the rule for names. */
function combine(sources: readonly Secrets[]): { findValues: ValueFinder; isSecret: NameRule } {
  const secretNames = new Set(sources.flatMap(({ names = [] }) => names))
  const publicNames = new Set(sources.flatMap((source) => source.publicNames ?? []))
  const isSecret: NameRule = (name, value) =>
    secretNames.has(name) || (!publicNames.has(name) && isSecretName(name, value))

  const variables = [
    ...Object.entries(process.env),
    ...sources.flatMap((source) => source.variables ?? []),
  ]
  const inVariables = variables.flatMap(([name, value = '']) => [
    ...(isSecret(name, value) ? [value] : []),
    ...secretsInValue(value),
  ])
  const given = sources.flatMap(({ values = [] }) => values)
  return { findValues: valueFinder([...inVariables, ...given]), isSecret }
}

function occurrences(text: string, part: string | undefined): Span[] {
  if (!part) return []
  const spans: Span[] = []
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length))
    spans.push([at, at + part.length])
  return spans
}

const plainMask: (secret: string) => string = () => MASK

/** Spans that overlap get one mask, so that neither is left half visible. */
function replaceSpans(text: string, spans: Span[], maskFor = plainMask): string {
  const sorted = spans.sort(([a], [b]) => a - b)
  let masked = ''
  let done = 0
  for (let index = 0; index < sorted.length;) {
    const [start] = sorted[index]!
    masked += text.slice(done, start)
    do done = Math.max(done, sorted[index++]![1])
    while (index < sorted.length && sorted[index]![0] < done)
    masked += maskFor(text.slice(start, done))
  }
  return masked + text.slice(done)
}
