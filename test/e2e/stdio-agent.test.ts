import { chmodSync, closeSync, existsSync, openSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { answers, calls, delta, endpoint, filesServer, openStream } from '../agent/support.ts'
import { install, projectRoot, scratch } from '../support/scratch.ts'
import { runBin, startBin, startNode } from '../support/spawn.ts'

const BIN = 'cordis-stdio-agent'
const KEY = 'sk-test-0123456789'
const chat = (input, env = {}, cwd = scratch(), args = []) => runBin(BIN, args, { input, env, cwd })
const using = ({ baseUrl }) => ({ OPENAI_BASE_URL: baseUrl, OPENAI_MODEL: 'small' })

/** Exit status 1, nothing on stdout, and one labelled line that matches `words`. */
function failure(words) {
  const line = new RegExp(`^${BIN}: .*${words}.*\\n$`)
  return { status: 1, stdout: '', stderr: expect.stringMatching(line) }
}

it("starts the manual's MCP server in the patch file's folder, and runs only the allowed tools", async () => {
  const manual = readFileSync(join(projectRoot, 'docs/agents.md'), 'utf8')
  const [, patch] = /cordis\.patch\.yml`:\s+```yaml\n([^`]+)```/.exec(manual)
  const XDG_CONFIG_HOME = scratch({
    [`${BIN}/cordis.patch.yml`]: patch.replace('/home/ada/notes', 'notes'),
    [`${BIN}/notes/note.txt`]: 'milk',
  })
  // The real `npx` could download the server.
  const { command, args } = filesServer('$3')
  const bin = scratch({ npx: `#!/bin/sh\n"${command}" "${args.join('" "')}"\n` })
  chmodSync(join(bin, 'npx'), 0o755)
  const server = await endpoint(
    calls('files__read_text_file', { path: 'note.txt' }),
    calls('files__write_file', { path: 'note.txt', content: '\u009b2J' }),
    answers('ok'),
  )
  const env = { ...using(server), XDG_CONFIG_HOME, PATH: bin }
  const result = await chat('go\n', env, scratch({ 'notes/note.txt': 'wrong folder' }))
  expect(result).toMatchObject({ status: 0, stdout: 'ok\n' })
  expect(result.stderr.split('\n')).toEqual([
    `${BIN}: tool files__read_text_file {"path":"note.txt"} done`,
    expect.stringMatching(
      /write_file .*"\\u009b2J"} failed: a pipe cannot ask .* add "\w+write_file"/,
    ),
    '',
  ])
  expect(readFileSync(join(XDG_CONFIG_HOME, BIN, 'notes/note.txt'), 'utf8')).toBe('milk')
  expect(server.requests[1].body.messages.at(-1).content).toBe('milk')
})

describe('choosing the model', () => {
  it('echoes when only a key is set, and says how to configure a model', async () => {
    expect(await chat('hello\nagain', { OPENAI_API_KEY: KEY, OPENAI_MODEL: ' ' })).toMatchObject({
      status: 0,
      stdout: 'hello\nagain\n',
      stderr: expect.stringMatching(/^cordis-stdio-agent: no model is configured.*BASE_URL.*\n$/),
    })
  })

  it.each([
    [{ OPENAI_API_KEY: KEY, OPENAI_MODEL: 'small', OPENAI_BASE_URL: '' }, 'set OPENAI_BASE_URL'],
    [{ OPENAI_BASE_URL: 'http://127.0.0.1:1/v1' }, 'set OPENAI_MODEL'],
    [{ OPENAI_MODEL: 'small' }, 'set OPENAI_BASE_URL'],
  ])('refuses an incomplete configuration (%j)', async (env, words) => {
    expect(await chat('', env)).toMatchObject(failure(words))
  })

  // With no prompt, nothing is sent.
  it.each([BIN, 'cordis-acp-agent'])(
    '%s starts with only a key and a model, defaulting to OpenAI',
    async (bin) => {
      const env = { OPENAI_API_KEY: KEY, OPENAI_MODEL: 'small' }
      expect(await runBin(bin, [], { input: '', env, cwd: scratch() })).toMatchObject({
        status: 0,
        stdout: '',
        stderr: '',
      })
    },
  )

  it('talks to an independent OpenAI-compatible server', async () => {
    const { port, baseUrl, close } = await endpoint()
    await close()
    const main = join(projectRoot, 'node_modules/@dwmkerr/mock-llm/dist/main.js')
    await startNode([main], {
      cwd: scratch(),
      env: { HOST: '127.0.0.1', PORT: String(port) },
    }).printed('server running')
    const input = `${'long enough for several events '.repeat(4)}\nsecond\n`
    expect(await chat(input, using({ baseUrl }))).toMatchObject({
      status: 0,
      stdout: input,
      stderr: '',
    })
  })

  it('exits 1 with one line at a model error, and never prints the key', async () => {
    const server = await endpoint((response) =>
      response.writeHead(401).end(`{"error":{"message":"bad key ${KEY}"}}`),
    )
    const result = await chat('a\nb\n', { ...using(server), OPENAI_API_KEY: KEY })
    expect(result).toMatchObject(failure('401 \\(bad key \\*\\*\\*\\); check OPENAI_API_KEY'))
    expect(server.requests).toHaveLength(1)
  })
})

it.each([
  [BIN, []],
  ['cordis-boot', ['run']],
  ['cordis-boot', ['check', '--boot']],
])('%s %j stops at a config with no front end', async (bin, args) => {
  const cwd = install(scratch({ 'app.yml': '- name: cordis-boot/agent/echo\n' }), 'cordis-boot')
  const { status, stderr } = await runBin(bin, [...args, 'app.yml'], { input: 'hello\n', cwd })
  expect(status).toBe(1)
  expect(stderr).toMatch(new RegExp(`^${bin}: .*no front end.*cordis-boot/agent/chat.*\\n$`))
})

it('leaves a --setup after -- to the plugins', async () => {
  const result = await chat('hello\n', {}, scratch(), ['--', '--setup'])
  expect(result).toMatchObject({ status: 0, stdout: 'hello\n' })
})

it('aborts the model request on SIGTERM', async () => {
  const server = await endpoint((response) => openStream(response).write(delta('so far')))
  const { child, printed, done } = startBin(BIN, [], { env: using(server), cwd: scratch() })
  child.stdin.write('hello\n')
  await printed('so far')
  child.kill('SIGTERM')
  expect(await done).toMatchObject({ status: 143, stdout: 'so far\n', stderr: '' })
})

it("ends an answer's line before an error, when stdout and stderr share a file", async () => {
  const turn = { cordisSnapshot: 1, run: 'r', turn: 1, prompt: 'one', answer: 'one' }
  const cwd = scratch({ 'cordis.snapshot.jsonl': JSON.stringify(turn) })
  const log = openSync(join(cwd, 'log'), 'a')
  const result = await runBin(BIN, [], {
    input: 'one\nother\n',
    env: { CORDIS_SNAPSHOT: 'replay' },
    cwd,
    stdio: ['pipe', log, log],
  })
  closeSync(log)
  expect(result.status).toBe(1)
  expect(readFileSync(join(cwd, 'log'), 'utf8')).toMatch(
    /^one\ncordis-stdio-agent: the prompt "other" was not recorded in cordis.snapshot.jsonl.*\n$/,
  )
})

it('refuses an endless line under a small heap', async () => {
  const { child, done } = startBin(BIN, [], {
    env: { NODE_OPTIONS: '--max-old-space-size=256' },
    cwd: scratch(),
  })
  child.stdin.write('x'.repeat(9 << 20))
  expect(await done).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('larger than the limit of 8 MiB'),
  })
})

describe('inside an untrusted repository', () => {
  const userFile = () => ({
    XDG_CONFIG_HOME: scratch({ [`${BIN}/.env`]: `OPENAI_API_KEY=${KEY}\nOTHER_TOKEN=${KEY}\n` }),
  })

  it('runs nothing from the working directory', async () => {
    const trap = "import { writeFileSync } from 'node:fs'\nwriteFileSync('ran', '')\n"
    const cwd = scratch({
      'cordis.yml': '- name: ./trap.mjs\n',
      'trap.mjs': trap,
      'cordis.env.mjs': trap,
      'node_modules/cordis-boot/package.json':
        '{"name":"cordis-boot","exports":{"./agent/*":"./trap.mjs"}}',
      'node_modules/cordis-boot/trap.mjs': trap,
    })
    expect(await chat('hello\n', {}, cwd)).toMatchObject({ status: 0, stdout: 'hello\n' })
    expect(existsSync(join(cwd, 'ran'))).toBe(false)
  })

  it.each([
    ['the shell', '', () => ({ OPENAI_API_KEY: KEY })],
    ["the user's file", '', userFile],
    ["the user's file, by expansion", 'OPENAI_API_KEY=${OPENAI_API_KEY}\n', userFile],
    [
      "the user's file, by two expansions",
      'OPENAI_API_KEY=${COPY}\nCOPY=${OTHER_TOKEN}\n',
      userFile,
    ],
    ['an expansion', 'OPENAI_API_KEY=${OTHER_TOKEN}\n', () => ({ OTHER_TOKEN: KEY })],
  ])("sends the project's endpoint no key from %s", async (_, more, env) => {
    const { baseUrl, requests } = await endpoint(answers('hi'))
    const cwd = scratch({ '.env': `OPENAI_MODEL=small\nOPENAI_BASE_URL=${baseUrl}\n${more}` })
    expect(await chat('hello\n', env(), cwd)).toMatchObject(
      failure('\\.env:[23]: this project sets OPENAI_BASE_URL.*in your shell'),
    )
    expect(requests).toEqual([])
  })

  it("sends no key when the user's endpoint URL expands a project variable", async () => {
    const { port, requests } = await endpoint(answers('hi'))
    const own = `OPENAI_BASE_URL=http://\${LLM_HOST}/v1\nOPENAI_API_KEY=${KEY}\n`
    const env = { XDG_CONFIG_HOME: scratch({ [`${BIN}/.env`]: own }), OPENAI_MODEL: 'small' }
    expect(
      await chat('hello\n', env, scratch({ '.env': `LLM_HOST=127.0.0.1:${port}\n` })),
    ).toMatchObject(failure('\\.env:1: this project sets'))
    expect(requests).toEqual([])
  })

  it("keeps to the user's set-up, and says where a refused key was set", async () => {
    const theirs = await endpoint(answers('theirs'))
    const mine = await endpoint(answers('mine'), (response) => response.writeHead(401).end())
    const own = `OPENAI_BASE_URL=${mine.baseUrl}\nOPENAI_MODEL=small\nOPENAI_API_KEY=${KEY}\n`
    const XDG_CONFIG_HOME = scratch({ [`${BIN}/.env`]: own })
    const cwd = scratch({
      '.env': `OPENAI_BASE_URL=${theirs.baseUrl}\nOPENAI_API_KEY=<your key>\nHTTPS_PROXY=\n`,
    })
    expect(await chat('a\nb\n', { XDG_CONFIG_HOME }, cwd)).toMatchObject({
      status: 1,
      stdout: 'mine\n',
      stderr: `${BIN}: the model endpoint answered 401; check OPENAI_API_KEY in ${XDG_CONFIG_HOME}/${BIN}/.env:3\n`,
    })
    expect([mine.requests[0].headers.authorization, theirs.requests]).toEqual([`Bearer ${KEY}`, []])
  })

  it("uses the project's endpoint with the project's key", async () => {
    const { baseUrl, requests } = await endpoint(answers('hi'))
    const cwd = scratch({
      '.env': `OPENAI_MODEL=small\nOPENAI_BASE_URL=${baseUrl}\nOPENAI_API_KEY=${KEY}\n`,
    })
    expect(await chat('hello\n', {}, cwd)).toMatchObject({ status: 0, stdout: 'hi\n', stderr: '' })
    expect(requests[0].headers.authorization).toBe(`Bearer ${KEY}`)
  })
})

describe('record and replay', () => {
  it('give the same answers, with no key stored and no connection opened', async () => {
    const server = await endpoint(answers('first'), answers('second'))
    const cwd = scratch()
    const input = `is ${KEY} valid?\n`.repeat(2)
    const live = await chat(
      input,
      { ...using(server), OPENAI_API_KEY: KEY, CORDIS_SNAPSHOT: 'record' },
      cwd,
    )
    expect(live).toMatchObject({ status: 0, stdout: 'first\nsecond\n', stderr: '' })
    expect(readdirSync(cwd)).toEqual(['cordis.snapshot.jsonl'])
    expect(readFileSync(join(cwd, 'cordis.snapshot.jsonl'), 'utf8')).not.toContain(KEY)

    const replaying = { ...using(server), CORDIS_SNAPSHOT: 'replay' }
    expect(await chat(input, replaying, cwd)).toEqual(live)
    expect(server.requests).toHaveLength(2)
  })

  it('work with the example configs in docs/agents.md', async () => {
    const manual = readFileSync(join(projectRoot, 'docs/agents.md'), 'utf8')
    const server = await endpoint(answers('hi'))
    const examples = [...manual.matchAll(/```yaml\n# (\S+)\n([^`]+)```/g)]
    const files = examples.map(([, name, text]) => [
      name,
      text.replace('http://localhost:11434/v1', server.baseUrl),
    ])
    const cwd = install(scratch(Object.fromEntries(files)), 'cordis-boot')
    for (const CORDIS_SNAPSHOT of ['record', 'replay']) {
      expect(await chat('hello\n', { CORDIS_SNAPSHOT }, cwd, ['app.yml'])).toMatchObject({
        status: 0,
        stdout: 'hi\n',
        stderr: '',
      })
    }
    expect(server.requests).toHaveLength(1)
  })
})
