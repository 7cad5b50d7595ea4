// The table of what is hidden and what is shown. A new rule adds a row to each side.

import { describe, expect, it } from 'vitest'
import { isSecretName } from '../../src/report/secrets/names.ts'
import { Redactor } from '../../src/report/secrets/redactor.ts'

const TOKEN = 'Qv7nR2xL9dT4wZ8cYb3kM6pH1sF5'
const mask = new Redactor().masker()

/** A name that is hidden, and one like it that is shown. A value follows `=`. */
const NAMES = [
  ['SHOP_API_KEY', 'SHOP_API_KEY_FILE'],
  ['apiKey', 'apiKeyEnv'],
  ['api-key', 'api-key-header'],
  ['APIKEY', 'MONKEY'],
  ['APIKey', 'KEYBOARD'],
  ['key', 'keyPrefix'],
  ['stripeKey', 'sortKey'],
  ['SHOP_KEY', 'CACHE_KEY'],
  ['privateKey', 'publicKey'],
  ['AWS_SECRET_ACCESS_KEY', `AWS_ACCESS_KEY_ID=${TOKEN}`],
  ['cookieKeys', 'sortKeys'],
  ['apiKeys', 'keys'],
  ['SECRET_KEY_BASE', 'idempotencyKey'],
  ['client-key-data', 'partition_key'],
  [`COSMOS_PRIMARY_KEY=${TOKEN}`, 'primaryKey=id'],
  [`API_KEY_ALICE=${TOKEN}`, 'API_KEY_HEADER=X-Api-Key'],
  [`tlsKey=${TOKEN}`, 'tlsKey=./certs/server.key'],
  ['token', 'tokenLimit'],
  ['GITHUB_TOKEN', 'TOKEN_TTL'],
  ['refreshToken', 'nextPageToken'],
  ['accessTokens', 'MAX_TOKENS'],
  [`tokens=${TOKEN}`, 'tokens=4096'],
  ['API_TOKEN_PROD', 'TOKEN_URL=https://id.test/oauth2/token'],
  ['token2', 'tokenizer'],
  ['password', 'passwordMinLength'],
  ['PGPASSWORD', 'PASSWORD_POLICY'],
  ['DB_PASSWORD_OLD', 'passwordField'],
  ['DB_PASS', 'BYPASS'],
  ['DBPASS', 'COMPASS'],
  ['passphrase', 'renderPass'],
  ['MYSQL_PWD', 'OLDPWD'],
  ['pwd', 'PWD'],
  ['JWT_SECRET_V2', 'JWT_ISSUER'],
  ['clientSecret', 'secretName'],
  ['secrets', 'SECRETARY'],
  ['credentials', 'GOOGLE_APPLICATION_CREDENTIALS=/etc/shop/google.json'],
  ['auth=admin:hunter2', 'auth=oauth2'],
  ['BASIC_AUTH=me:pw', 'PROXY_AUTH=basic'],
  ['authorization', 'AUTHOR'],
  ['cookie=sid=abc', 'cookieName'],
  ['GH_PAT', 'PATH'],
  ['HASH_SALT', 'saltRounds'],
  ['SENTRY_DSN', 'AUTH_URL'],
  ['SLACK_WEBHOOK_URL', 'WEBHOOK_TIMEOUT'],
]

/** A text with its secrets between « and », and one like it that is shown whole. */
const TEXTS = [
  ['pg://ada:«p@ss»@db:5432/x', 'http://h:80/a@b'],
  ['pg://me@corp:«pw»@h pg://u:«pa/ss»@h/db', 'http://[::1]:80/a@b'],
  ['redis://:«pw»@h', 'ssh://git@host/a'],
  [`https://«${TOKEN}»@git.test/a.git`, 'https://MyOrg@dev.azure.com'],
  [`ssh://«${TOKEN}»:«x-oauth»@git.test`, 'https://ada@host/'],
  ['me:«hunter2»@tcp(db:3306)/shop', 'me@tcp(db:3306)/shop'],
  ['jdbc:oracle:thin:me/«hunter2»@db:1521:x', 'jdbc:oracle:thin:@db:1521:x'],
  ['pg://db/x?user=ada&password=«fake»#top', 'https://h/?sortKey=name&pageToken=abc'],
  ['https://h/?key=«abc»&sig=«def»&page=2', 'https://h/?token=&page=2'],
  ['user=ada&password=«a%21b»&next=1', 'user=ada&passwordMinLength=12'],
  ['password=«hunter2»&user=ada', 'a=1; partition_key=id is not a column'],
  ['Server=db;Password=«two words»;Port=1', 'Server=db;Password=;Port=1'],
  ['Password=«first»;Server=db', 'PWD=/srv'],
  ['UID=me; PWD=«{a;b}»; Port=1', 'OLDPWD=/srv; ls'],
  ['a=1;Password=«pw1» (db.mjs:1:36)', 'f(primary_key=True, null=False)'],
  ['host=db password="«a token=b»" port=1', 'host=db password="" port=1'],
  ['X=1; API_TOKEN=«dummy» npm test && git push --force', 'API_TOKEN=$TOKEN npm test'],
  ['X=1; API_TOKEN=«dummy» npm test; Y=2 ls', 'API_TOKEN=$(cat file) npm test'],
  ['API_TOKEN=«dummy»&&ls', 'set API_TOKEN=<token> first'],
  ['SHOP_KEY=«abc» run', 'TOKEN_TTL=3600 run'],
  ['it failed; token=«abc» was refused', 'if (token===null)'],
  ['f(token=«abc123», n=1)', 'def f(signature=None): return 1'],
  ['password = "«hunter two»"', 'const token = await next()'],
  [`key=«${TOKEN}»`, '<li key={id}>'],
  ['use pass=«hunter2»', 'use pass=2'],
  ['deploy --api-key=«abc» --level=2', '--token= --level=2'],
  ['deploy --token «abc» --level 2', 'deploy --token --level 2'],
  ['login --password «hunter» --user me', '--password needs a value'],
  ["login --password '«two words»' now", 'psql --no-password shop'],
  ["[ '--token', '«abc»', '--level' ]", "[ '--token', '--level' ]"],
  ['["--client-secret","«abc»"]', 'usage: login --token <token> [--token-file FILE]'],
  ['{"user":"me","password":"«a \\"b\\" c»","port":1}', '{"key":"PROJ-1234","sortKey":"name"}'],
  ['{"body":"{\\"password\\":\\"«hunter2»\\"}"}', '{"password":null,"maxTokens":4096}'],
  ['{ "apiKey" : "«cut off he»', '{"password":{"type":"string"}}'],
  ['{"apiKeys":["«one»", "«two»"],"a":["b"]}', '{"keys":["one","two"]}'],
  ['{"password":«123456»}', '{"token":true}'],
  ["{ user: 'me', password: '«hunter»' }", 'interface User { password: string }'],
  ['password: «hunter2»', 'invalid token: expired'],
  ['X-API-Key: «S3c»', 'API_KEY: must not be empty'],
  ['Authorization: Basic «S3cret4»', 'Authorization: required'],
  ['refused: Authorization=Basic «dXNlcjpwYXNzMTIz» again', 'Basic authentication failed'],
  ['{"Authorization":"Token «abc»"}', "Unexpected token: '<'"],
  ['sent Basic «dXNlcjpwYXNzMTIz»', 'Basic realm="shop"'],
  ['sent Basic «bWU6cHc=» twice', 'Basic JavaScript and Basic charset=utf8'],
  ['Bearer «abc123def» was refused', 'Bearer authentication failed'],
  ['Cookie: «sid=abc; theme=dark» was sent', 'cookie: expired'],
  [
    `-----BEGIN PRIVATE KEY-----\n«${TOKEN}\n${TOKEN}==»\n-----END PRIVATE KEY-----`,
    `-----BEGIN PUBLIC KEY-----\n${TOKEN}\n-----END PUBLIC KEY-----`,
  ],
]

describe('a name', () => {
  const isSecret = (pair) => isSecretName(...pair.split(/=(.*)/s, 2))
  it.each(NAMES)('%s is secret, and %s is not', (hidden, shown) => {
    expect([isSecret(hidden), isSecret(shown)]).toEqual([true, false])
  })
})

describe('a text', () => {
  it.each(TEXTS)('%s is masked, and %s is not', (marked, shown) => {
    const masked = marked.replace(/«.*?»/gs, '***')
    expect(mask(marked.replace(/[«»]/g, ''))).toBe(masked)
    expect(mask(masked)).toBe(masked)
    expect(mask(shown)).toBe(shown)
  })
})
