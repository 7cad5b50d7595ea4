// A real app: the headless agent of deepseek-harness, with 81 plugins from npm. One run is a start,
// a turn that writes a file, and a stop. Its model is a mock on loopback, and its telemetry is off.

import assert from 'node:assert'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { race } from './measure.ts'
import { projectRoot } from './trees.ts'

const scoped = (prefix, names, version) =>
  names.split(' ').map((name) => `@deepseek-ai/${prefix}${name}@${version}`)

/** The peers are named one by one, since npm takes over ten minutes to work them out. */
const PACKAGES = [
  'cordis@4.0.0-rc.11',
  '@cordisjs/plugin-loader@1.0.0-rc.8',
  ...scoped('', 'cordis', '4.0.1'),
  ...['group@1.0.1', 'hmr@1.0.16', 'include@1.0.6', 'loader@1.0.2', 'timer@1.1.3'].map(
    (name) => `@deepseek-ai/cordis-plugin-${name}`,
  ),
  ...scoped('', 'dsh', '0.1.0-rc.8'),
  ...scoped(
    'dsh-',
    'anonymous-user-id atomic-write bash-local code-runtime compaction fs invariants output-retention ' +
      'sandbox scope session-telemetry session-title-llm shell spill subagent-in-process-driver timeout workflow',
    '0.1.0-rc.8',
  ),
]

const SHARED = `import { provideCmdline } from '@deepseek-ai/dsh-cmdline'
const config = import.meta.dirname + '/empty.yml'
const patches = ['base', 'headless'].map((name) => \`\${import.meta.dirname}/node_modules/@deepseek-ai/dsh-\${name}/cordis.patch.yml\`)
const setTask = (ctx) => void provideCmdline(ctx, { args: ['go'], exit: (status) => ((process.exitCode = status), void ctx.fiber.dispose()) })
`
const OURS = `${SHARED}import { dshHomePath } from '@deepseek-ai/dsh-home-paths'
import { boot, installFailLoud, loadEnv } from 'cordis-boot'
const prepare = (ctx) => (ctx.provide('dshHomePath', dshHomePath), setTask(ctx))
installFailLoud('app')
`
const FILES = {
  'empty.yml': '[]',
  'dsh.mjs': `${SHARED}import * as dsh from '@deepseek-ai/dsh-app-boot'
dsh.installFailLoud('app')
dsh.loadEnv('app')
await dsh.boot('app', config, patches.flatMap((file) => dsh.loadOverlayPatches('app', file)), setTask)`,
  'plain.mjs': `${OURS}loadEnv('app')
await boot('app', config, { patches, prepare })`,
  'ours.mjs': `${OURS}import { ownProcess } from 'cordis-boot/process'
const launch = await ownProcess('app', { defaultConfig: config, patches })
const options = launch.bootOptions(loadEnv('app', await launch.envOptions(config)))
launch.ready(await boot('app', config, { ...options, prepare: (ctx) => (options.prepare(ctx), prepare(ctx)) }))`,
}

/** About 320 MB, which are kept for the next run. */
function install() {
  const dir = join(tmpdir(), 'cordis-boot-bench-real-app')
  const npm = (...args) =>
    execFileSync('npm', [...args, '--silent'], { cwd: dir, encoding: 'utf8' })
  mkdirSync(dir, { recursive: true })
  for (const [name, text] of Object.entries({ ...FILES, 'package.json': '{}' }))
    writeFileSync(join(dir, name), text)
  rmSync(join(dir, 'node_modules/cordis-boot'), { recursive: true, force: true })
  const tarball = npm('pack', '--ignore-scripts', projectRoot).trim().split('\n').at(-1)
  npm('install', '--legacy-peer-deps', `./${tarball}`, ...PACKAGES)
  return dir
}

async function answer(request, response) {
  const { tools, messages } = Object(await json(request))
  const input = JSON.stringify({ file_path: 'done.txt', content: 'done' })
  const call = {
    index: 0,
    id: 'a',
    type: 'function',
    function: { name: 'write', arguments: input },
  }
  const choice =
    tools?.length && messages.every(({ role }) => role !== 'tool')
      ? { index: 0, delta: { tool_calls: [call] }, finish_reason: 'tool_calls' }
      : { index: 0, delta: { content: 'ok' }, finish_reason: 'stop' }
  response.setHeader('content-type', 'text/event-stream')
  response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`)
}

export async function raceRealApp({ home, rounds }) {
  const dir = install()
  const cwd = join(home, 'real-app')
  mkdirSync(cwd)
  const model = createServer((request, response) => void answer(request, response))
  await once(model.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${model.address().port}`
  const contender = (bin, ...flags) => ({
    args: [...flags, join(dir, bin)],
    env: {
      DEEPSEEK_API_KEY: 'none',
      DEEPSEEK_BASE_URL: url,
      DEEPSEEK_SEARCH_BASE_URL: url,
      DSH_TELEMETRY_MODE: 'DISABLED',
      DSH_TELEMETRY_OTLP_URL: url,
    },
    reset: () => rmSync(join(cwd, 'done.txt'), { force: true }),
    verify: () => assert.ok(existsSync(join(cwd, 'done.txt'))),
  })
  const contenders = {
    'dsh-app-boot': contender('dsh.mjs'),
    'A bin with `ownProcess`': contender('ours.mjs'),
    // A flag that changes nothing here, but turns that cache off.
    'The same, with no resolutions kept': contender('ours.mjs', '--preserve-symlinks-main'),
    'The five helpers alone': contender('plain.mjs'),
  }
  return race(contenders, { cwd, home, rounds }).finally(() => model.close())
}
