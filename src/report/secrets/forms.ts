// Finds secrets in a text by their form, such as a URL's password or `TOKEN=abc`.

import {
  hasLettersAndDigits,
  isGenerated,
  isPlainKey,
  isPlainWord,
  isSecretName,
  TOO_PLAIN_TO_MASK,
} from './names.ts'

/** The start and the end of a part of a text. */
export type Span = [start: number, end: number]

export type NameRule = (name: string, value: string) => boolean

/** The forms of a value that follows a name. Each captures the value. */
const VALUE = {
  /** The closing quote may be cut off. The third alternative is for JSON inside JSON. */
  quoted:
    /"((?:[^"\\\n]|\\.){0,65536})|'((?:[^'\\\n]|\\.){0,65536})|\\"((?:[^"\\\n]|\\[^"]){0,65536})/dy,
  inQuery: /([^\s&#"')]+)/dy,
  inConnectionString: /(\{[^{}]*\}|[^;"'\n&|]{1,200}(?=;))/dy,
  numberInJson: /(\d+)(?=\s*[,}])/dy,
  cookies: /([^\s;"']+(?:; ?[\w.-]+=[^\s;"']+){0,50})/dy,
  word: /((?:[^\s"';&|]|[;&|](?![\w ]{1,64}=|[\s&|]|$)){1,65536}(?<![,):]))/dy,
}
const QUOTED_LIST = /\[(?:\s*(?:"[^"\n]*"|'[^'\n]*'),?){1,100}/y
/** The `Basic` in `Authorization: Basic abc`. Only what follows it is masked. */
const SCHEME = /(?:Basic|Bearer|Token|Bot|Digest|Negotiate|NTLM|ApiKey) +(?=\S)/iy
/** `$TOKEN`, `${token}`, `$(command)`, `<token>` or `{{ token }}`. */
const PLACEHOLDER = /^(?:\$[A-Z_]+$|\$[{(]|<[\w -]+>?$|\{\{)/
/** If a name is not secret even with this value, its real value need not be read. */
const RANDOM_VALUE = 'a1b2c3d4e5f6'
/** Judge a value by its first 256 characters only, to keep the time linear. */
const SAMPLE_LENGTH = 256

/** One way to write a name with its value. */
interface Notation {
  /** Captures the name, and ends where the value starts. */
  name: RegExp
  /** The form of a value with no quotes, if that is not `VALUE.word`. */
  unquoted?: (name: string) => RegExp | undefined
  /** False where the name is more likely a word of a sentence, or a variable in code. */
  isValue: (name: string, value: string, isDelimited: boolean) => boolean
}

function notations(): Notation[] {
  const header = /^(?:(?:Proxy-)?Authorization|authorization|(?:Set-)?Cookie|[Xx]-.+)$/
  // A flag that takes no value.
  const booleanFlag = /^--(?:no|with|without|use|ask|show|print|require|skip|reset|generate)-/
  // Words that follow a flag in a sentence, as in "--token needs a value".
  const prose =
    /^(?:was|and|but|nor|for|not|must|needs|takes|requires|expects|cannot|can|has|does|should|may|will|with|when|instead|flag|option|argument|value|given|first|from|that|which)$/
  return [
    // `?token=abc`
    { name: /(?<=[?&])([\w.-]{2,100})=/g, unquoted: () => VALUE.inQuery, isValue: () => true },
    // `TOKEN=abc`, `--token=abc`, `token = "abc"` and `;Pwd=a b;`
    {
      name: /(?<![\w.?&-])([\w.-]{2,100})(?:=(?!=)| = (?=["']))/g,
      unquoted: (name) =>
        /^(?:[Pp]assword|pwd|Pwd|PWD)$/.test(name) ? VALUE.inConnectionString : undefined,
      isValue: isLikelyValue,
    },
    // `"token": "abc"` and `X-Api-Key: abc`, but not "invalid token: expired"
    {
      name: /(?<![\w.-])([\w.-]{2,100})(?:\\?["'] ?:[ \t]*|:[ \t]+|:(?=["']))/g,
      unquoted: (name) => (/cookie$/i.test(name) ? VALUE.cookies : VALUE.numberInJson),
      isValue: (name, value, isDelimited) =>
        isLikelyValue(name, value) &&
        (isDelimited ||
          (header.test(name) && !isPlainWord(value)) ||
          (/^[^:.({[]{6,}$/.test(value) && hasLettersAndDigits(value))),
    },
    // `--token abc` and `"--token", "abc"`, but not "--token needs a value"
    {
      name: /(?<![\w.-])(--[\w.-]{2,100})(?:["'], ?| +)(?![-[])/g,
      isValue: (name, value) =>
        isLikelyValue(name, value) &&
        !booleanFlag.test(name) &&
        !prose.test(value) &&
        !value.startsWith('--'),
    },
  ]
}

/** The parts of a text that are secret by their form. `isSecret` judges the names in it. */
export function secretSpans(text: string, isSecret: NameRule = isSecretName): Span[] {
  // Each captures a secret. Repetitions have bounds, to keep the time linear.
  const forms = [
    // A URL's password. It may hold a "/", unless what comes before that is a port.
    /:\/\/[^\s/:[]*:([^\s/]+|(?!\d+\/)[^\s@]{1,200})@/dg,
    // The same in Go's and Oracle's connection strings.
    /(?<![\w:])\w{1,64}:([^\s@]{1,200})@(?:tcp|unix)\(/dg,
    /jdbc:oracle:\w+:\w+\/([^\s@]{1,200})@/dg,
    // A token in the place of a URL's user.
    /https?:\/\/(?![a-z.]+@|[A-Za-z]{1,15}@)([^\s/:@?#]+)@/dg,
    /:\/\/([\w-]{20,})(?::[^\s/@]*)?@/dg,
    // A header's credential. The lookaheads rule out a word, as in "Basic authentication".
    /\bBearer (?=[\w.~+/-]{0,64}\d)([\w.~+/=-]{8,})/dg,
    /\bBasic (?=(?:[\w+/]{0,8}[a-z\d][A-Z]){3}|[\w+/]{1,200}=(?![\w"']))([\w+/]{6,}={0,2})/dg,
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\[rn]){1,8}((?:[\w+/=\s]|\\[rn])*[\w+/=])/dg,
  ]
  return [
    ...forms.flatMap((form) => Array.from(text.matchAll(form), (one) => one.indices![1]!)),
    ...notations().flatMap((notation) => [...namedSpans(text, notation, isSecret)]),
  ]
}

function* namedSpans(text: string, notation: Notation, isSecret: NameRule): Generator<Span> {
  let maskedUpTo = 0
  for (const { 0: whole, 1: written, index } of text.matchAll(notation.name)) {
    if (index < maskedUpTo) continue
    // `PWD` is the working directory, unless it is a part of a connection string.
    const isOdbc = written === 'PWD' && /[;?&] ?$/.test(text.slice(Math.max(index - 2, 0), index))
    const name = isOdbc ? 'Pwd' : written!
    if (!isSecret(name, RANDOM_VALUE)) continue

    const start = index + whole.length
    const unquoted = notation.unquoted?.(name)
    const sample = text.slice(start, start + SAMPLE_LENGTH)
    const { spans, isDelimited } = valuesAt(sample, 0, unquoted)
    const value = spans.length > 0 ? sample.slice(...spans[0]!) : ''
    if (!value || PLACEHOLDER.test(value)) continue
    if (!isSecret(name, value) || !notation.isValue(name, value, isDelimited)) continue
    for (const span of valuesAt(text, start, unquoted).spans) {
      maskedUpTo = span[1]
      if (span[0] < span[1]) yield span
    }
  }
}

/**
 * The value at `start`, or each value of a quoted list, without quotes or scheme. `isDelimited`
 * means that quotes, a scheme or a special form mark it as a value, and not only its position.
 */
function valuesAt(
  text: string,
  start: number,
  unquoted: RegExp | undefined,
): { spans: Span[]; isDelimited: boolean } {
  const afterScheme = (at: number): number => at + matchAt(SCHEME, text, at).length
  const items = matchAt(QUOTED_LIST, text, start).matchAll(/"[^"]*"|'[^']*'/g)
  const quoted = [start, ...Array.from(items, ({ index }) => start + index)]
    .flatMap((at) => captureAt(VALUE.quoted, text, at))
    .map(([from, to]): Span => [afterScheme(from), to])
  if (quoted.length > 0) return { spans: quoted, isDelimited: true }
  const from = afterScheme(start)
  const special = unquoted ? captureAt(unquoted, text, from) : []
  if (special.length > 0) return { spans: special, isDelimited: true }
  return { spans: captureAt(VALUE.word, text, from), isDelimited: from > start }
}

/** In code and in JSON, a plain `key` is usually a lookup key, so its value must look random. */
function isLikelyValue(name: string, value: string): boolean {
  if (TOO_PLAIN_TO_MASK.test(value)) return false
  return /^[A-Z\d_]+_KEY$/.test(name) || !isPlainKey(name) || isGenerated(value)
}

function matchAt(form: RegExp, text: string, start: number): string {
  form.lastIndex = start
  return form.exec(text)?.[0] ?? ''
}

function captureAt(form: RegExp, text: string, start: number): Span[] {
  form.lastIndex = start
  const groups = form.exec(text)?.indices!.slice(1) ?? []
  return groups.filter((span) => span !== undefined)
}

/** The secrets inside a value such as a database URL, both as written and decoded. */
export function secretsInValue(value: string): string[] {
  if (!/[=@: ]/.test(value)) return []
  // Where the whole value is one URL or one connection string, its password may hold any character.
  const wholeForms = [
    /^[\w+.:-]+:\/\/[^\s/:[]*:(?!\d+(?:[/?,\s]|$))(.+)@[^\s@]*$/,
    /^[\w ]+=.*(?:; ?(?:[Pp]assword|[Pp]wd)|;PASSWORD|;PWD)=([^;"'{]+)$/,
  ]
  const found = [
    ...secretSpans(value).map((span) => value.slice(...span).replace(/^\{(.*)\}$/, '$1')),
    ...wholeForms.flatMap((form) => form.exec(value)?.slice(1) ?? []),
  ]
  const { unescape } = process.getBuiltinModule('node:querystring')
  return found.flatMap((secret) => [secret, unescape(secret), secret.replace(/\\(["'\\/])/g, '$1')])
}

/** With no space after the colon, YAML reads `token:abc` as one text, and joins such lines. */
export function secretsAfterColon(text: string): string[] {
  return text.split(/ (?=[\w.-]+:\S)/).flatMap((pair) => {
    const [, name, value] = /^([\w.-]+):(\S.*)/.exec(pair) ?? []
    return name && isSecretName(name, value) ? [value!] : []
  })
}
