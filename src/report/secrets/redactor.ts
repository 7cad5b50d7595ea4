// Masks secrets in text. values.ts finds the known ones, and forms.ts finds others by their form.

import type { Context } from 'cordis'
import type { AnyProblem } from '../problem.ts'
import { secretsInConfig } from './data.ts'
import { type NameRule, secretsInValue, secretSpans, type Span } from './forms.ts'
import { isSecretName, MASK } from './names.ts'
import { readableSchema } from './schema.ts'
import { DISTINCTIVE_LENGTH, outside, SecretValues } from './values.ts'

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
  readonly #configSources: (() => Iterable<LiveConfig>)[] = []

  /** `inherited` is called each time that text is masked. */
  constructor(inherited: () => Secrets[] = () => []) {
    this.#inherited = inherited
  }

  add(value: string): void {
    this.#values.add(value)
  }

  /** `live` is called each time that text is masked, and no config is read before that. */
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

  mask(text: string): string {
    return this.masker()(text)
  }

  /** For many texts: the secrets are looked up once. */
  masker(): Mask {
    const { values, isSecret } = combine(this.secrets())
    const ownValues = new WeakMap<readonly string[], SecretValues>()
    return (text, { entry, secrets } = {}) => {
      if (secrets && !ownValues.has(secrets)) ownValues.set(secrets, new SecretValues(secrets))
      const own = secrets ? ownValues.get(secrets)!.spansIn(text) : []
      const byValue = outside(occurrences(text, entry), [...values.spansIn(text), ...own])
      return replaceSpans(text, [...secretSpans(text, isSecret), ...byValue])
    }
  }

  /**
   * Masks only known secrets, for text that must stay whole. `showsCommands` leaves a secret that
   * looks like a shell command, or a `.env` could hide the command that a user is asked to allow.
   * `maskFor` gives what stands for a secret, as the text spells it.
   */
  exactMasker({ showsCommands = false, maskFor = plainMask } = {}): Mask {
    const { values } = combine(this.secrets())
    const isShown = (part: string): boolean =>
      showsCommands && /\s/.test(part) && /[;&|`$<>]/.test(part)
    return (text) => {
      const hidden = values.spansIn(text).filter((span) => !isShown(text.slice(...span)))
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
  const {
    cause,
    secrets: _secrets,
    patchOrigin: _origin,
    id: _id,
    subject: _subject,
    ...masked
  } = problem
  for (const key of ['message', 'hint', 'entry'] as const) {
    if (problem[key]) masked[key] = mask(problem[key], problem)
  }
  if (cause !== undefined) Object.defineProperty(masked, 'cause', { value: cause })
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
function combine(sources: readonly Secrets[]): { values: SecretValues; isSecret: NameRule } {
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
  return { values: new SecretValues([...inVariables, ...given]), isSecret }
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
