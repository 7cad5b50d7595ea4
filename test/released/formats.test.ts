// Today's build must open what each release wrote. fixtures/README.md lists the files and placeholders.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, readFileSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { connect } from '../agent/support.ts'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { runBin, startBin } from '../support/spawn.ts'

const fixtures = join(projectRoot, 'fixtures/released')
const packageJson = join(projectRoot, 'package.json')
const FIXED_CONFIG = '/no/such/my shop.v2/cordis.yml'
const DB_CHECKSUM = JSON.parse(fixture('state/checksums.json')).checksums['db-schema']

/** A fixture's text. A placeholder that `values` lacks stays as it is. */
function fixture(name, values = {}) {
  const text = readFileSync(join(fixtures, name), 'utf8')
  return text.replace(/\{\{(\w+)\}\}/g, (placeholder, key) => values[key] ?? placeholder)
}

/** 64-bit FNV-1a, from which 0.1.0 made the names of state folders. */
function fingerprint(text) {
  let hash = 0xcbf29ce484222325n
  for (const byte of Buffer.from(text))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n)
  return hash.toString(16).padStart(16, '0')
}

/** Copies the project that the fixtures describe. `places` holds the values of their placeholders. */
function releasedProject() {
  const dir = scratch()
  const root = join(dir, 'project')
  cpSync(join(fixtures, 'project'), root, { recursive: true })
  install(root, 'cordis-boot')
  const stateRoot = join(dir, 'state')
  const places = {
    root,
    stateRoot,
    state: join(stateRoot, `project-${fingerprint(join(root, 'cordis.yml'))}`),
    home: join(dir, 'home'),
    packageJson,
    modules: join(projectRoot, 'node_modules'),
    tool: JSON.parse(readFileSync(packageJson, 'utf8')).version,
    inspectModule: createRequire(packageJson).resolve('cordis-boot/inspect'),
  }
  const options = { cwd: root, env: { HOME: places.home, CORDIS_STATE_DIR: stateRoot } }
  return { places, options }
}

async function jsonOf(args, options) {
  const result = await runBin('cordis-boot', [...args, '--json'], options)
  expect(result).toMatchObject({ status: 0 })
  return JSON.parse(result.stdout)
}

describe('a released recording', () => {
  it('replays every turn of its latest run', async () => {
    const prompts = [
      'hello',
      'and in French?',
      'is another-secret my key?',
      'hello',
      'count',
      'go on',
    ]
    const result = await runBin('cordis-stdio-agent', [], {
      cwd: scratch({ 'cordis.snapshot.jsonl': fixture('recording.jsonl') }),
      env: { CORDIS_SNAPSHOT: 'replay' },
      input: `${prompts.join('\n')}\n`,
    })
    expect(result).toMatchObject({
      status: 1,
      stdout: 'Hello!\nBonjour,\nça va ?\nYes, *** is valid\nHello again!\nOne, two\nWell\n',
      stderr: expect.stringMatching(/^.*token limit.*\n.*the model is overloaded\n$/),
    })
  })

  it('replays version 2, with its tool call, and past a turn that failed', async () => {
    const { child } = startBin('cordis-acp-agent', [], {
      cwd: scratch({ 'cordis.snapshot.jsonl': fixture('recording-2.jsonl') }),
      env: { CORDIS_SNAPSHOT: 'replay' },
    })
    const { session, updates } = await connect(child.stdin, child.stdout)
    const { ask } = await session()
    expect((await ask('what time is it?')).text).toBe('Noon.')
    await expect(ask('fail')).rejects.toThrow('the model is overloaded')
    expect((await ask('and then?')).text).toBe('turn 2')
    expect(JSON.stringify(updates)).toMatch(/clock.*tool_call.*12:00/)
  })

  it('can be added to', async () => {
    const cwd = scratch({ 'cordis.snapshot.jsonl': fixture('recording.jsonl') })
    const env = { CORDIS_SNAPSHOT: 'record' }
    const result = await runBin('cordis-stdio-agent', [], { cwd, env, input: 'more\n' })
    expect(result).toMatchObject({ status: 0 })
    const lines = readFileSync(join(cwd, 'cordis.snapshot.jsonl'), 'utf8').split(/(?<=\n)/)
    expect(JSON.parse(lines.pop())).toMatchObject({ cordisSnapshot: 2, turn: 1, prompt: 'more' })
    expect(lines.join('')).toBe(fixture('recording.jsonl'))
  })
})

describe('released checksums', () => {
  it.each([
    { file: 'checksums.json', flags: [], changed: 'false' },
    { file: 'checksums.staging.json', flags: ['--mode', 'staging'], changed: 'false' },
    { file: 'checksums.json', flags: ['--mode', 'staging'], changed: 'true' },
  ])('$file with the flags $flags gives _CHANGED=$changed', async ({ file, flags, changed }) => {
    const { places, options } = releasedProject()
    writeFiles(places.state, { [file]: fixture(`state/${file}`) })
    const { variables } = await jsonOf(['explain', 'CORDIS_CHECKSUM*', ...flags], options)
    expect(variables).toMatchObject([
      { name: 'CORDIS_CHECKSUM_DB_SCHEMA', value: DB_CHECKSUM },
      { name: 'CORDIS_CHECKSUM_DB_SCHEMA_CHANGED', value: changed },
    ])
  })

  it('are found for the supervised command that stored them', async () => {
    const { places, options } = releasedProject()
    const file = 'command-4b263dfff908c3bb/checksums.json'
    writeFiles(places.state, { [file]: fixture(`state/${file}`) })
    const result = await runBin('cordis-boot', ['supervise', '--', 'node', 'changed.mjs'], options)
    expect(result).toMatchObject({ status: 0, stdout: 'false\n' })
  })
})

describe('the released cache', () => {
  function cacheFile(tier, places) {
    const text = fixture(`cache/${tier}.json`, places).replace(
      /"([^"]+)","\{\{stamp\}\}"/g,
      (_, file) => {
        const { ino, size, ctimeMs } = statSync(file)
        return `"${file}","${ino}-${size}-${ctimeMs}"`
      },
    )
    const [, content] = /"content":(.*)\}\n$/.exec(text)
    return text.replace('{{length}}', String(content.length))
  }

  it('gives a fast status all four tiers', async () => {
    const { places, options } = releasedProject()
    const expected = {}
    for (const tier of ['config', 'declarations', 'plugins', 'lastBoot']) {
      const text = cacheFile(tier, places)
      writeFiles(places.state, { [`cache/${tier}.json`]: text })
      const { source, value } = JSON.parse(text).content
      expected[tier] = { status: 'cached', source, value }
    }
    expect(await jsonOf(['status', '--fast', '--mode', 'staging'], options)).toMatchObject(expected)
  })
})

describe('a released lease', () => {
  it('leads to the app that wrote it', async () => {
    const { places, options } = releasedProject()
    const server = createServer().listen(0, '127.0.0.1')
    onTestFinished(() => void server.close())
    await once(server, 'listening')
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
    const values = { ...places, url, pid: process.pid }
    const answer = fixture('lease-answer.json', values)
    server.on('request', (request, response) => {
      if (request.url === '/api/v1/app') response.end(answer)
      else response.writeHead(404).end()
    })
    const lease = `leases/${process.pid}.json`
    writeFiles(places.state, { [lease]: fixture('lease.json', values) })

    expect(await jsonOf(['status', '--fast'], options)).toMatchObject({
      app: {
        status: 'resolved',
        source: { file: join(places.state, lease) },
        value: JSON.parse(answer),
      },
    })
  })
})

describe('the released snapshot', () => {
  const anyNumber = expect.any(Number)
  const anyText = expect.any(String)
  /** By key: what differs between two runs, what is only wording, and the lists that may grow. */
  const LOOSE = {
    ms: () => anyNumber,
    startMs: () => anyNumber,
    at: () => expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/),
    url: () => expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
    instance: () => anyText,
    installed: ({ source }) => ({
      value: expect.stringMatching(/^\d+\.\d+\.\d+/),
      source: source.line ? { ...source, line: anyNumber } : source,
    }),
    message: () => anyText,
    hint: () => anyText,
    command: () => anyText,
    constant: () => anyText,
    files: (files) => expect.arrayContaining(files),
  }
  const loosen = (key, value) => LOOSE[key]?.(value) ?? value

  it('has no field that status --json has lost or changed', async () => {
    const { places, options } = releasedProject()
    const env = { PATH: process.env.PATH, ...options.env }
    const git = (...args) => execFileSync('git', args, { ...options, env, encoding: 'utf8' }).trim()
    git('init', '--quiet', '--initial-branch=main')
    git(
      '-c',
      'user.name=Ada',
      '-c',
      'user.email=ada@shop.test',
      'commit',
      '--allow-empty',
      '-m',
      'Start',
    )
    const mode = ['--mode', 'staging']
    expect(await runBin('cordis-boot', ['check', '--boot', ...mode], options)).toMatchObject({
      status: 0,
    })
    const { pid } = startBin('cordis-boot', ['run', ...mode], options).child
    await vi.waitFor(
      async () => {
        const { url } = JSON.parse(readFileSync(join(places.state, `leases/${pid}.json`), 'utf8'))
        expect(await fetch(`${url}/readyz`)).toMatchObject({ status: 200 })
      },
      { timeout: 30_000, interval: 20 },
    )

    const released = fixture('snapshot.json', { ...places, pid, commit: git('rev-parse', 'HEAD') })
    expect(await jsonOf(['status', ...mode], options)).toMatchObject(JSON.parse(released, loosen))
  })
})

describe('a released CORDIS_ENTERED', () => {
  it('lets enter unset what the release exported, but not what the user has changed', async () => {
    const exported = [...fixture('entered.sh').matchAll(/^export (\w+)='(.*)';$/gm)]
    const shell = Object.fromEntries(exported.map(([, name, value]) => [name, value]))
    const result = await runBin('cordis-boot', ['enter', '--shell', 'bash'], {
      cwd: scratch({ 'cordis.yml': '[]' }),
      env: { ...shell, SHOP_HOST: 'changed.test' },
    })
    expect(result).toMatchObject({ status: 0 })
    const unset = result.stdout.split('\n').filter((line) => line.startsWith('unset'))
    expect(
      unset
        .join()
        .match(/SHOP_\w+/g)
        ?.sort(),
    ).toEqual(['SHOP_PIN', 'SHOP_PORT', 'SHOP_URL'])
  })
})

describe('the name of a state folder', () => {
  it('is what the release gave the same config', async () => {
    const home = scratch()
    const args = ['enter', FIXED_CONFIG, '--shell', 'direnv']
    const folder = join(home, '.local/state/cordis-boot', fixture('state-folder.txt').trim())
    expect(await runBin('cordis-boot', args, { cwd: home, env: { HOME: home } })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`${folder}/`),
    })
  })
})
