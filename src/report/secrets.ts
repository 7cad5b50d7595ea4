// The masking rules: which names hold a secret, and where text holds one. Every surface uses these.

export const MASK = '***'

/** The start and the end of a part of a text. */
export type Span = [start: number, end: number]

/** Matched against a name in upper case, with `_` between its words. */
const SECRET_NAMES = [
  /(?:^|_)(?:API|ACCESS|PRIVATE|SECRET)?KEY(?:_|$)/,
  /(?:^|_)(?:(?:API|ACCESS|AUTH)?TOKEN|CREDENTIALS?|PASSPHRASE)(?:_|$)/,
  /(?<!BY|COM|SUR|OVER|UNDER|TRES|MULTI|LOW|HIGH|BAND)PASS(?:_|$)/,
  /SECRET(?!AR)|PASSW(?:OR)?D|(?:API|ACCESS|AUTH)_?(?:KEY|TOKEN)S/,
  /._(?:PWD|PW)$/,
  /(?:^|_)(?:PAT|DSN|JWT|SALT|SIG|SIGNATURE|WEBHOOK(?:_URL)?)$/,
  /^(?:TOKENS|AUTHORIZATION|COOKIE)$/,
]
/** `BASIC_AUTH=me:pw` is a secret, and `PROXY_AUTH=basic` is not. */
const SECRET_UNLESS_A_WORD = /._AUTH$/
/** In prose and in code, `key=` and `primary_key=` are rarely secrets. */
const ORDINARY_KEY = /^(?!.*(?:api|access|private|secret|auth|sign|crypt|licen))[a-z_]*key$/
export const TOO_PLAIN_TO_MASK = /^(?:.{0,2}|true|false|yes|off|none|null)$/i
const NAMES_A_FILE = /_(?:FILE|PATH|DIR)$/

/** Each captures a secret. Their parts are bounded, so that they take linear time. */
const SECRETS_IN_TEXT = [
  // A URL's password. It may hold a "/", unless what comes before that is a port.
  /:\/\/[^\s/:[]*:([^\s/]+|(?!\d+\/)[^\s@]{1,200})@/dg,
  // The same in Go's and Oracle's connection strings.
  /(?<![\w:])\w{1,64}:([^\s@]{1,200})@(?:tcp|unix)\(/dg,
  /jdbc:oracle:\w+:\w+\/([^\s@]{1,200})@/dg,
  // A header's token. Unlike a word, it has a digit.
  /\bBearer (?=[\w.~+/-]{0,64}\d)([\w.~+/=-]{8,})/dg,
  // A token in the place of a URL's user.
  /https?:\/\/(?![a-z.]+@|[A-Za-z]{1,15}@)([^\s/:@?#]+)@/dg,
  /:\/\/([\w-]{20,})(?::[^\s/@]*)?@/dg,
]
/** Where the whole value is one URL, its password may hold any character. */
const URL_PASSWORD = /^[\w+.:-]+:\/\/[^\s/:[]*:(?!\d+(?:[/?,\s]|$))(.+)@[^\s@]*$/

const ASSIGNED_NAME = /(?<![\w.-])([\w.-]+)=(?!=)/g
/** Where the value after `name=` ends. */
const ASSIGNED_VALUE = {
  inQuery: /[^\s&#"')]+/y,
  inConnectionString: /"[^"]*"|'[^']*'|\{[^{}]*\}|(?:(?! \(\S+:\d+)[^;"'\n]){1,4096}/y,
  elsewhere: /"[^"]*"|'[^']*'|(?:[^\s"';]|;(?![\w ]+=|\s|$)){1,4096}(?<![,):])/y,
}

/** Such a value may be an ordinary word on other lines. */
export function isPlainWord(value: string): boolean {
  return /^[a-z]{1,15}$/.test(value)
}

/** Takes variables (`SHOP_API_KEY`) and config keys (`apiKey`, `api-key`) alike. */
export function isSecretName(name: string, value = ''): boolean {
  // In upper case it is the shell's working directory.
  if (name === 'pwd' || name === 'Pwd') return true
  const words = name
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .replace(/[-. ]/g, '_')
    .toUpperCase()
  if (SECRET_UNLESS_A_WORD.test(words)) return !isPlainWord(value)
  return SECRET_NAMES.some((pattern) => pattern.test(words)) && !NAMES_A_FILE.test(words)
}

/** The parts of a text that are secret by their form, whatever their value. */
export function secretSpans(text: string): Span[] {
  const matches = SECRETS_IN_TEXT.flatMap((pattern) => [...text.matchAll(pattern)])
  return [...matches.map((match) => match.indices![1]!), ...assignedSpans(text)]
}

/** The secrets inside a value that is no secret as a whole, such as a database's URL. */
export function secretsInValue(value: string): string[] {
  if (!/[=@]/.test(value)) return []
  const parts = secretSpans(value).map((span) => value.slice(...span).replace(/^["'{]|["'}]$/g, ''))
  const found = [...parts, ...(URL_PASSWORD.exec(value)?.slice(1) ?? [])]
  return found.flatMap((secret) => [secret, unescape(secret)])
}

/** With no space after the colon, YAML reads `token:abc` as one text, and joins such lines. */
export function secretsAfterColon(text: string): string[] {
  return text.split(/ (?=[\w.-]+:\S)/).flatMap((pair) => {
    const [, name, value] = /^([\w.-]+):(\S.*)/.exec(pair) ?? []
    return name && isSecretName(name, value) ? [value!] : []
  })
}

/** The secrets in a plugin's config: at any depth, what is under a key such as `token`. */
export function secretsInConfig(
  config: unknown,
  isSecret = false,
  seen = new Set<unknown>(),
): string[] {
  if (typeof config === 'number') return isSecret ? [String(config)] : []
  if (typeof config === 'string')
    return [...(isSecret ? [config] : []), ...secretsInValue(config), ...secretsAfterColon(config)]
  const isPlain = config instanceof Object && Object.getPrototypeOf(config) === Object.prototype
  if (!(isPlain || Array.isArray(config)) || seen.has(config)) return []
  seen.add(config)
  return Object.entries(config).flatMap(([key, value]) =>
    // YAML reads `{ token:abc }` as one key with no value.
    value === null
      ? secretsInConfig(key)
      : secretsInConfig(
          value,
          isSecret || isSecretName(key, typeof value === 'string' ? value : ''),
          seen,
        ),
  )
}

/** What is given to a secret's name: `TOKEN=…`, `--api-key=…`, `?password=…` or `;Pwd=…`. */
function assignedSpans(text: string): Span[] {
  const spans: Span[] = []
  const firstAssignment = text.indexOf('=')
  for (const { 0: whole, 1: name, index } of text.matchAll(ASSIGNED_NAME)) {
    if (index < (spans.at(-1)?.[1] ?? 0)) continue
    const before = text.slice(Math.max(index - 2, 0), index)
    const isInQuery = /[?&]$/.test(before)
    const isInConnectionString = /; ?$/.test(before) && firstAssignment < index
    const isSecret = isSecretName(name!)
      ? isInQuery || !ORDINARY_KEY.test(name!)
      : name === 'PWD' && (isInQuery || isInConnectionString)
    const value =
      ASSIGNED_VALUE[
        isInQuery ? 'inQuery' : isInConnectionString ? 'inConnectionString' : 'elsewhere'
      ]
    value.lastIndex = index + whole.length
    const found = isSecret ? value.exec(text)?.[0] : undefined
    const isCode = !isInQuery && !isInConnectionString && TOO_PLAIN_TO_MASK.test(found ?? '')
    if (found && !isCode) spans.push([index + whole.length, value.lastIndex])
  }
  return spans
}

function unescape(text: string): string {
  return process.getBuiltinModule('node:querystring').unescape(text)
}
