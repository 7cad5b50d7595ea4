// A tool runs the bin a second time: as its worker, or as the app that it supervises.
import { openSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import { createApp } from '../../src/app/app.ts'
import { ownProcess } from '../../src/bin/index.ts'
import { defineEnv, field } from '../../src/env/index.ts'
import { project } from '../support/app.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { install, scratch } from '../support/scratch.ts'
import { runNode } from '../support/spawn.ts'

// In this process, the descriptor on which a worker answers belongs to the test runner.
const answers = vi.hoisted(() => ({ fd: -1 }))
vi.mock('../../src/tools/worker/protocol.ts', async (original) => ({
  ...(await original()),
  get ANSWER_FD() {
    return answers.fd
  },
}))

const BIN = `import { boot, loadEnv } from 'cordis-boot'
  import { ownProcess } from 'cordis-boot/process'
  const api = ({ launcher }, config) => {
    const { command, args, flags, env } = launcher
    if (flags.password) throw new Error('refused ' + flags.password)
    console.log(JSON.stringify({ command, args, flags, port: env.ACME_PORT, config }))
    launcher.exit()
  }
  const launch = await ownProcess('acme', {
    defaultConfig: 'acme.yml',
    builtins: { api: { inject: ['launcher'], apply: api } },
    flags: {
      port: { type: 'string', short: 'p', env: 'ACME_PORT' },
      verbose: { type: 'boolean', default: true },
      tag: { type: 'string', multiple: true },
      password: { type: 'string' },
    },
    commands: { serve: {}, import: { args: '<file>' } },
    tools: true,
    argv: process.argv[2] === '--theirs' ? process.argv.slice(3) : undefined,
  })
  const env = loadEnv('acme', await launch.envOptions(launch.config))
  launch.ready(await boot('acme', launch.config, launch.bootOptions(env)))`

async function acme(line, files = {}) {
  const cwd = scratch({
    'bin.mjs': BIN,
    'acme.yml': '- { id: api, name: cordis:api }',
    'other.yml': '- { id: api, name: cordis:api, config: { from: other } }',
    'p.yml': '- { id: api, merge: { patched: true } }',
    ...files,
  })
  const state = scratch()
  const options = { cwd: install(cwd, 'cordis-boot'), env: { CORDIS_STATE_DIR: state } }
  return { state, ...(await runNode(['bin.mjs', ...line.split(' ')], options)) }
}

it.each([
  ['supervise', { command: 'serve' }],
  ['supervise -- import a -p 81', { command: 'import', args: ['a'], port: '81' }],
  ['supervise serve --no-verbose --tag a --tag=', { flags: { verbose: false, tag: ['a', ''] } }],
  ['supervise --config other.yml --patch p.yml', { config: { from: 'other', patched: true } }],
  ['--theirs supervise', { command: 'serve' }],
])('"%s" gives the app its command line', async (line, seen) => {
  const { status, stdout } = await acme(line)
  expect(status).toBe(0)
  expect(JSON.parse(stdout)).toMatchObject(seen)
})

it.each(['check --boot', 'check --boot --json', 'supervise'])(
  '"%s" neither prints nor stores a secret flag',
  async (line) => {
    const { status, stdout, stderr, state } = await acme(`${line} --password Zx81-word`)
    const stored = readdirSync(state, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'))
    expect(status).toBe(1)
    expect(stdout + stderr).toContain('refused ***')
    expect([stdout, stderr, ...stored].join()).not.toContain('Zx81-word')
  },
)

it("a worker does its job with the bin's own code, and boots nothing", async () => {
  const file = join(project({}), 'answers')
  answers.fd = openSync(file, 'w')
  const { proc, exited } = fakeProcess(['check'], 'acme')
  const declarations = defineEnv({ variables: { ACME_PORT: field.integer({ default: 80 }) } })
  proc.stdin.end(JSON.stringify({ kind: 'declarations', app: createApp({ name: 'acme' }) }))
  vi.stubEnv('CORDIS_WORKER', '1')
  void ownProcess('acme', { declarations, tools: true }, proc)
  expect(await exited).toEqual({ status: 0, stdout: '', stderr: '' })
  expect(readFileSync(file, 'utf8')).toContain('"ACME_PORT":"80"')
  expect(process.env.CORDIS_WORKER).toBeUndefined()
})
