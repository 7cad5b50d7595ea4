// Decides from its name whether a variable, a key or a flag holds a secret.

export const MASK = '***'

/** Masking such a value would hide ordinary text, and protect nothing. */
export const TOO_PLAIN_TO_MASK = /^(?:.{0,2}|true|false|yes|off|none|null|undefined|\*+)$/i

/**
 * Goes by the last word, in variables (`SHOP_API_KEY`), keys (`apiKey`) and flags (`api-key`) alike.
 * The value decides only for the few names that may mean either.
 */
export function isSecretName(name: string, value: unknown = ''): boolean {
  // A quick first test: every secret's name has one of these, and few other names do.
  const mayBeSecret =
    /key|token|pass|pw|secret|auth|cred|cookie|jwt|dsn|salt|sig|pat|hook|pepper|mnem/i
  if (!mayBeSecret.test(name)) return false
  const text = typeof value === 'string' ? value : undefined
  const filePath = /^(?:\.{0,2}|~)\/[\w./ -]*\.[a-z]\w{1,4}$/
  if (text && filePath.test(text)) return false
  // `PWD` in upper case is the shell's working directory.
  if (name === 'pwd' || name === 'Pwd') return true
  const words = wordsOf(name)
  if (hasSecretEnding(words)) return true
  // Any other name that ends in KEY is a secret too, unless it is a lookup key.
  const lookupKey =
    /(?:^|_)(?:SORT|ORDER|GROUP|CACHE|PRIMARY|FOREIGN|UNIQUE|INDEX|LOOKUP|SEARCH_BY|PARTITION|SHARD|RANGE|ROW|COLUMN|FIELD|ID|NAME|LABEL|TITLE|VALUE|TYPE|PARENT|MAP|OBJECT|ITEM|ROUTING|BINDING|QUEUE|LOCK|IDEMPOTENCY|DEDUPE?|MESSAGE|ERROR|TIME(?:STAMP)?|LEVEL|TRANSLATION|I18N|LOCALE|CONFIG|STATE|FLAG|FEATURE|ISSUE|PROJECT|HOT|SHORTCUT|MODIFIER|PUBLIC|PUBLISHABLE|SITE)_KEY$/
  if (/(?:^|_)KEY$/.test(words) && !lookupKey.test(words)) return true
  if (/(?:^|_)AUTHORIZATION$/.test(words)) return text !== undefined
  if (words === 'TOKENS' && typeof value === 'object') return true
  // `auth: me:pw` is a secret. `auth: basic` and `auth: { type: basic }` are settings.
  if (/(?:^|_)(?:AUTH|COOKIE|JWT|SIGNATURE|WEBHOOK(?:_URL)?)$|^TOKENS$/.test(words))
    return text !== undefined && !isSetting(text)
  // As in `API_KEY_ALICE`. Only the value tells this from `API_KEY_HEADER`.
  const secretInside =
    /(?:PASSWORD|SECRET|TOKEN|API_?KEY)_(?!.*(?:ID|NAME|FILE|PATH|DIR)$)|PRIMARY_KEY$/
  return secretInside.test(words) && isGenerated(text ?? '')
}

function hasSecretEnding(words: string): boolean {
  return [
    /(?:PASSW(?:OR)?D|PASSPHRASE|PASSCODE|SECRET|CREDENTIAL)S?$/,
    /(?<!(?:BY|COM|SUR|OVER|UNDER|TRES|MULTI|LOW|HIGH|BAND|FIRST|SECOND|SINGLE|RENDER)_?)PASS$/,
    /(?<!(?:^|_)(?:PAGE|NEXT|CONTINUATION|PAGINATION|CANCELLATION|STOP|[BE]OS|PAD|MAX|PER|FIRST)_?)TOKEN$/,
    /(?:API|ACCESS|AUTH|BEARER|REFRESH|BOT)_?TOKENS$/,
    /(?:API|ACCESS|AUTH|PRIVATE|SECRET|SIGN(?:ING)?|CRYPT(?:O|ION)?|MASTER|LICEN[CS]E|COOKIE|SESSION|ACCOUNT|SSH|HMAC|JWT)_?KEYS?$/,
    /._(?:PWD|PW)$/,
    /(?:^|_)(?:PAT|DSN|SALT|PEPPER|MNEMONIC|SIG)$/,
  ].some((ending) => ending.test(words))
}

/** It ends in `key`, with no word such as `api` or `private` to show that it is a secret. */
export function isPlainKey(name: string): boolean {
  const words = wordsOf(name)
  return /(?:^|_)KEY$/.test(words) && !hasSecretEnding(words)
}

/** A short word in lower case, which may also occur as ordinary text. */
export function isPlainWord(value: string): boolean {
  return /^[a-z]{1,15}$/.test(value)
}

/** A name's words, in upper case and joined by `_`. `dbPasswordOld` gives `DB_PASSWORD`. */
function wordsOf(name: string): string {
  // Last words to skip. They only say which copy or encoding it is.
  const qualifier =
    /^(?:V?\d+|OLD|NEW|CURRENT|PREVIOUS|NEXT|PRIMARY|SECONDARY|BACKUP|FALLBACK|PROD(?:UCTION)?|DEV(?:ELOPMENT)?|STAGING|TEST|LIVE|LOCAL|CI|BASE|B64|BASE64|HEX|PEM|JSON|RAW|HASH|VALUE|DATA|CONFIRM(?:ATION)?)$/
  const words = name
    .replace(/([a-z\d])([A-Z][a-z])|([a-z])([A-Z])/g, '$1$3_$2$4')
    .toUpperCase()
    .split(/[^A-Z\d]+/)
    .filter(Boolean)
  while (words.length > 1 && qualifier.test(words.at(-1)!)) words.pop()
  return words.join('_').replace(/\d{1,3}$/, '')
}

function isSetting(value: string): boolean {
  return isPlainWord(value) || /^(?:oauth\d?|api[-_]?key|\d{1,7})$/i.test(value)
}

/** It looks like a random token, and not like a word, a name or a URL. */
export function isGenerated(value: string): boolean {
  return (
    /^[\w+/=.~-]+$/.test(value) &&
    value.split(/[^a-z\d]/i).some((run) => run.length >= 12 && hasLettersAndDigits(run))
  )
}

/** A value that dotenvx has encrypted. */
export function isCiphertext(value: string): boolean {
  return /^encrypted:[\w+/=]{20,}$/.test(value)
}

export function hasLettersAndDigits(text: string): boolean {
  return /\d/.test(text) && /[a-z]/i.test(text)
}
