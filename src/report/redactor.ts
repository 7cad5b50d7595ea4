import type { Context } from 'cordis'
import type { AnyProblem } from './problem.ts'
import { secretsInConfig } from './secret-data.ts'
import { readableSchema } from './secret-schema.ts'
import {
  isPlainWord,
  isSecretName,
  MASK,
  secretsInValue,
  secretSpans,
  type Span,
  TOO_PLAIN_TO_MASK,
} from './secrets.ts'

/** What one environment or one boot knows to be secret. */
export type Secrets = KnownSecrets | Omit<KnownSecrets, 'publicNames'>

interface KnownSecrets {
  /** Variables that are secret whatever their names look like. */
  names?: readonly string[]
  /** Variables that are declared to be no secret, whatever their names look like. */
  publicNames?: readonly string[]
  /** Values that variables have, or had in a layer that lost. The rules say which are secret. */
  variables?: readonly (readonly [name: string, value: string])[]
  values?: readonly string[]
}

/** A running plugin's config, and the plugin's `Config`. */
export interface LiveConfig {
  config: unknown
  schema?: unknown
}

/**
 * Masks a text. If it is a problem's, that problem's own secrets are masked and its entry is not.
 */
export type Mask = (text: string, about?: Partial<AnyProblem>) => string

/** A shorter secret is masked only as a whole word, or it would blot out ordinary text. */
const DISTINCTIVE_LENGTH = 8
/** The least of a secret that is recognised where a message has cut it short. */
const FRAGMENT_LENGTH = 6
const ELLIPSIS = /["'`]?(?:\.\.\.|…)["'`]?/g
/** A password such as "postgres" must not hide `postgres.mjs:2` or `postgres://`. */
const FILE_OR_SCHEME =
  /(?<![\w@./\\:-])(?:[\w@./\\-]+\.(?:[cm]?[jt]sx?|ya?ml|json)\b(?::\d+)*|\w+:\/\/)/g
/** Shared, since a plugin may come from another copy of this package. */
const ON_CONTEXT = Symbol.for('cordis-boot.redactor')

/** Masks the secrets of `process.env`, those that it is given, and what the rules find by form. */
export class Redactor {
  readonly #values = new Set<string>()
  readonly #inherited: () => Secrets[]
  readonly #configSources: (() => Iterable<LiveConfig>)[] = []

  /** `inherited` is asked each time that text is masked. */
  constructor(inherited: () => Secrets[] = () => []) {
    this.#inherited = inherited
  }

  add(value: string): void {
    this.#values.add(value)
  }

  /** Short values are left out, since on other plugins' lines they would be ordinary words. */
  addConfig(config: unknown): void {
    for (const value of secretsInConfig(config))
      if (value.length >= DISTINCTIVE_LENGTH) this.add(value)
  }

  /** `live` is asked each time that text is masked, and no config is read before that. */
  watchConfigs(live: () => Iterable<LiveConfig>): void {
    this.#configSources.push(live)
  }

  secrets(): Secrets[] {
    return [...this.#inherited(), { values: [...this.#values, ...this.#secretsInConfigs()] }]
  }

  /** Short values are left out, since on other plugins' lines they would be ordinary words. */
  #secretsInConfigs(): string[] {
    const schemas = new Map<unknown, unknown>()
    return this.#configSources
      .flatMap((live) => [...live()])
      .flatMap(({ config, schema }) => {
        if (!schemas.has(schema)) schemas.set(schema, readableSchema(schema))
        return secretsInConfig(config, schemas.get(schema))
      })
      .filter((value) => value.length >= DISTINCTIVE_LENGTH)
  }

  /** For text that must be read whole, such as a command: only known secrets are hidden. */
  exactMasker(): Mask {
    const known = spellingsOf(secretValues(this.secrets()))
    return (text) => replaceSpans(text, valueSpans(text, known))
  }

  mask(text: string): string {
    return this.masker()(text)
  }

  /** For many texts: the secrets are looked up once. */
  masker(): Mask {
    const known = spellingsOf(secretValues(this.secrets()))
    return (text, { entry, secrets } = {}) => {
      const spellings = secrets?.length ? [...known, ...spellingsOf(secrets)] : known
      const entrySpans = entry ? occurrences(text, entry) : []
      const byValue = [...valueSpans(text, spellings), ...fragmentSpans(text, spellings)]
      return replaceSpans(text, [
        ...secretSpans(text),
        ...byValue.filter((span) => !isInside(span, entrySpans)),
      ])
    }
  }
}

/** The redactor of a context's tree. It is made at the first call, unless one is given. */
export function redactorOf(ctx: Context, first = new Redactor()): Redactor {
  return (((ctx.root ?? ctx) as { [ON_CONTEXT]?: Redactor })[ON_CONTEXT] ??= first)
}

/** A copy that is safe to print whole: its text is masked, and `cause` is not enumerable. */
export function maskProblem<P extends AnyProblem>(problem: P, mask: Mask): P {
  const { cause, secrets: _, ...masked } = problem
  for (const key of ['message', 'hint', 'entry'] as const) {
    if (problem[key]) masked[key] = mask(problem[key], problem)
  }
  return (
    cause === undefined ? masked : Object.defineProperty(masked, 'cause', { value: cause })
  ) as P
}

export function maskProblems<P extends AnyProblem>(
  problems: readonly P[],
  redactor: Redactor,
): P[] {
  if (problems.length === 0) return []
  const mask = redactor.masker()
  return problems.map((problem) => maskProblem(problem, mask))
}

function secretValues(sources: readonly KnownSecrets[]): string[] {
  const declared = new Set(sources.flatMap(({ names = [] }) => names))
  const declaredPublic = new Set(sources.flatMap(({ publicNames = [] }) => publicNames))
  const variables = [
    ...Object.entries(process.env),
    ...sources.flatMap((source) => source.variables ?? []),
  ]
  const inVariables = variables.flatMap(([name, value = '']) => [
    ...(declared.has(name) || (!declaredPublic.has(name) && isSecretName(name, value))
      ? [value]
      : []),
    ...secretsInValue(value),
  ])
  return [...inVariables, ...sources.flatMap(({ values = [] }) => values)]
}

/** Errors quote a value as it is, as JSON, inside a URL, or line by line. */
function spellingsOf(secrets: readonly string[]): string[] {
  const values = secrets
    .map((secret) => secret.trim())
    .filter((value) => !TOO_PLAIN_TO_MASK.test(value))
  const spellings = values.flatMap((value) => [
    value,
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(Buffer.from(value).toString()),
    ...value
      .split(/\n|\\n/)
      .map((line) => line.trim())
      .filter((line) => line.length >= DISTINCTIVE_LENGTH),
  ])
  return [...new Set(spellings)]
}

function valueSpans(text: string, spellings: readonly string[]): Span[] {
  const found = spellings.filter((secret) => text.includes(secret))
  if (found.length === 0) return []
  const places = Array.from(text.matchAll(FILE_OR_SCHEME), ({ 0: name, index }): Span => [
    index,
    index + name.length,
  ])
  return found.flatMap((secret) => {
    const isShort = secret.length < DISTINCTIVE_LENGTH
    return occurrences(text, secret).filter(([start, end]) => {
      if (isShort && /\w/.test(text.charAt(start - 1) + text.charAt(end))) return false
      return !(isPlainWord(secret) && isInside([start, end], places))
    })
  })
}

/** Node quotes only a part of a long value, as in `"Qv7nR2xL9d"... is not valid JSON`. */
function fragmentSpans(text: string, spellings: readonly string[]): Span[] {
  const isPartOfSecret = ([start, end]: Span): boolean =>
    start >= 0 &&
    end <= text.length &&
    spellings.some((secret) => secret.includes(text.slice(start, end)))
  const longest = (spanOf: (length: number) => Span): Span[] => {
    let length = FRAGMENT_LENGTH
    while (isPartOfSecret(spanOf(length))) length++
    return length > FRAGMENT_LENGTH ? [spanOf(length - 1)] : []
  }
  return [...text.matchAll(ELLIPSIS)].flatMap(({ 0: dots, index }) => [
    ...longest((length) => [index - length, index]),
    ...longest((length) => [index + dots.length, index + dots.length + length]),
  ])
}

function occurrences(text: string, part: string): Span[] {
  const spans: Span[] = []
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length))
    spans.push([at, at + part.length])
  return spans
}

function isInside([start, end]: Span, others: readonly Span[]): boolean {
  return others.some(([from, to]) => from <= start && end <= to)
}

/** Spans that overlap get one mask, so that neither is left half visible. */
function replaceSpans(text: string, spans: Span[]): string {
  let masked = ''
  let done = 0
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    if (start >= done) masked += text.slice(done, start) + MASK
    done = Math.max(done, end)
  }
  return masked + text.slice(done)
}
