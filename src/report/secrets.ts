export const MASK = '***'

const SECRET_WORD = /(?:^|_)(?:(?:API|ACCESS|PRIVATE|SECRET)?KEY|(?:API|ACCESS|AUTH)?TOKEN|PASS|PASSPHRASE|CREDENTIALS?)(?:_|$)|SECRET(?!AR)|PASSW(?:OR)?D|._PWD$|(?:API|ACCESS|AUTH)_?(?:KEY|TOKEN)S|^(?:TOKENS|AUTHORIZATION|COOKIE)$/
const POINTS_AT_A_SECRET = /_(?:FILE|PATH|DIR)$/
// A password may hold a "/", unless what comes before that is a port. Each part is bounded, so it takes linear time.
const URL_PASSWORD = /(:\/\/[^\s/:[]*:)(?:[^\s/]+|(?!\d+\/)[^\s@]{1,200})@/g
const URL_PARAMETER = /([?&]([\w.-]+)=)[^\s&#"')]+/g
/** A shorter secret is masked only as a whole word, or it would blot out ordinary text. */
const DISTINCTIVE_LENGTH = 8
const TOO_PLAIN_TO_MASK = /^(?:.{0,2}|true|false|yes|off|none|null)$/i

const declaredNames = new Set<string>()
const rememberedValues = new Set<string>()

/** Treats this variable as a secret from now on, whatever its name looks like. */
export function declareSecret(name: string): void {
  declaredNames.add(name)
}

/** Masks this value from now on, even if it is not in `process.env`. */
export function rememberSecret(value: string): void {
  rememberedValues.add(value)
}

/** Takes variables (`SHOP_API_KEY`) and config keys (`apiKey`, `api-key`) alike. */
export function isSecretName(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').replace(/[-.]/g, '_').toUpperCase()
  return declaredNames.has(name) || name === 'pwd' || (SECRET_WORD.test(words) && !POINTS_AT_A_SECRET.test(words))
}

/** The values under keys such as `token` or `apiKey`, at any depth. */
export function secretsIn(config: unknown, isSecret = false, seen = new Set<unknown>()): string[] {
  if (typeof config === 'string' || typeof config === 'number') return isSecret ? [String(config)] : []
  const isData = Array.isArray(config) || (config instanceof Object && Object.getPrototypeOf(config) === Object.prototype)
  if (!isData || seen.has(config)) return []
  seen.add(config)
  return Object.entries(config as object).flatMap(([key, value]) => secretsIn(value, isSecret || isSecretName(key), seen))
}

/** Masks a config's secrets on every line from now on, but for those too short to tell from ordinary words. */
export function rememberSecretsIn(config: unknown): void {
  for (const value of secretsIn(config)) if (value.length >= DISTINCTIVE_LENGTH) rememberSecret(value)
}

/** Masks the passwords in URLs, the secret variables of `process.env`, and `moreSecrets`. */
export function maskSecrets(text: string, moreSecrets: readonly string[] = []): string {
  return secretMasker(moreSecrets)(text)
}

/** As `maskSecrets`, for many texts: the secrets are looked up once. */
export function secretMasker(moreSecrets: readonly string[]): (text: string) => string {
  const inEnvironment = Object.keys(process.env).filter(isSecretName).map((name) => process.env[name] as string)
  const spellings = [...inEnvironment, ...rememberedValues, ...moreSecrets].flatMap(spellingsOf)
  // Longest first, or a secret that holds another would be left half visible.
  spellings.sort((a, b) => b.length - a.length)
  return (text) => maskUrls(spellings.reduce(maskOne, text))
}

function maskUrls(text: string): string {
  if (!text.includes('://')) return text
  const maskParameter = (whole: string, start: string, name: string): string => isSecretName(name) ? start + MASK : whole
  return text.replace(URL_PASSWORD, `$1${MASK}@`).replace(URL_PARAMETER, maskParameter)
}

/** Errors quote a value as it is, trimmed, as JSON or inside a URL. */
function spellingsOf(secret: string): string[] {
  const value = secret.trim()
  if (TOO_PLAIN_TO_MASK.test(value)) return []
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(Buffer.from(value).toString())]
}

function maskOne(text: string, secret: string): string {
  return text.replaceAll(secret, (_, at: number) => {
    const insideWord = /\w/.test(text.charAt(at - 1) + text.charAt(at + secret.length))
    return insideWord && secret.length < DISTINCTIVE_LENGTH ? secret : MASK
  })
}
