// What differs on Windows, tried as a user would. `.ci/try-windows` runs it where the package is installed.
// Left out is what Wine 8 lacks: `fetch`, junctions, `taskkill /t`, and a shell that runs the batch
// files which npm writes for bins, or that keeps `%NAME%` as text.
import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'

const home = resolve('home')
Object.assign(process.env, {
  XDG_CONFIG_HOME: home,
  XDG_STATE_HOME: home,
  npm_config_offline: 'true',
  npm_config_update_notifier: 'false',
})

function folder(name, files) {
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(name, file)), { recursive: true })
    writeFileSync(join(name, file), text)
  }
  return resolve(name)
}

const binFile = (name) => resolve(`node_modules/cordis-boot/dist/bins/${name}.js`)

function start(bin, args, cwd, env) {
  const file = bin.endsWith('.mjs') ? bin : binFile(bin)
  const child = spawn(process.execPath, [file, ...args], { cwd, env: { ...process.env, ...env } })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text))
  const ended = once(child, 'close').then(([status]) => ({ status, output }))
  return {
    child,
    says: (pattern) =>
      until(
        () => pattern.test(output),
        () => `no ${pattern} in:\n${output}`,
      ),
    async succeeds(input = '') {
      child.stdin.end(input)
      assert.equal((await ended).status, 0, output)
      return output
    },
  }
}

async function until(isMet, describe) {
  for (let tries = 0; tries < 600 && !isMet(); tries++) await sleep(100)
  assert.ok(isMet(), describe())
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

const SERVICE = `import { existsSync } from 'node:fs'
export function apply(ctx) {
  console.log('up')
  const timer = setInterval(() => existsSync('done') && process.exit(), 200)
  ctx.effect(() => () => (clearInterval(timer), console.log('disposed')))
}`

const RESTARTS = {
  'runs the disposers of the bin': [[], /disposed[^]*^up/m],
  'ends a command': [['--', 'node', binFile('cordis-boot'), 'run'], /restarting[^]*^up/m],
}
for (const [name, [command, restarted]] of Object.entries(RESTARTS)) {
  await test(`a supervised restart ${name}`, async (t) => {
    const cwd = folder(`büro ${name}`, { 'cordis.yml': '- name: ./a.mjs', 'a.mjs': SERVICE })
    const { child, says } = start('cordis-boot', ['supervise', '--watch', ...command], cwd)
    // The app exits by itself at the end, since a command outlives a supervisor that is killed.
    t.after(() => (child.kill(), writeFileSync(join(cwd, 'done'), '')))
    await says(/^up/m)
    writeFileSync(join(cwd, '.env'), 'A=1')
    await says(restarted)
  })
}

await test("a supervised command's arguments stay text", async () => {
  const words = ['a & echo b', '"q" ^ | >f', 'end\\', '']
  const cwd = folder('words', {
    'say.mjs': 'console.log(JSON.stringify(process.argv.slice(2)))',
    'say.cmd': '@node "%~dp0say.mjs" %*',
  })
  for (const command of [['node', 'say.mjs'], ['say']]) {
    const args = ['supervise', '--', ...command, ...words]
    assert.deepEqual(JSON.parse(await start('cordis-boot', args, cwd).succeeds()), words)
  }
})

await test('the ACP agent reopens a session', async () => {
  const cwd = resolve()
  const line = (id, method, params) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`
  const hello = line(1, 'initialize', { protocolVersion: 1 })
  const first = start('cordis-acp-agent', [])
  first.child.stdin.write(hello + line(2, 'session/new', { cwd, mcpServers: [] }))
  let sessionId
  first.child.stdout.on('data', (text) => (sessionId ??= /"sessionId":"(.+?)"/.exec(text)?.[1]))
  await first.says(/sessionId/)
  const prompt = [{ type: 'text', text: 'grüße' }]
  await first.succeeds(line(3, 'session/prompt', { sessionId, prompt }))
  const load = line(2, 'session/load', { sessionId, cwd, mcpServers: [] })
  assert.match(await start('cordis-acp-agent', []).succeeds(hello + load), /grüße/)
})

await test('the chat uses an MCP server behind npx, and ends it', async () => {
  folder('node_modules/.bin', {
    'shop-server': '',
    'shop-server.cmd': `@node "${resolve('mcp-server.mjs')}" %*`,
  })
  const config = { name: 'shop', command: 'npx', args: ['--no', 'shop-server'] }
  folder('home/cordis-stdio-agent', {
    'model.mjs': `export const apply = (ctx) => void ctx.provide('model', {
      async *reply(messages, signal, context) {
        const result = JSON.stringify(messages.at(-1).steps ?? []).match(/pid\\D+(\\d+)/)
        if (result) yield 'pid ' + result[1]
        else context.callTool({ id: 'c', name: 'shop__about', arguments: '{}' })
      },
    })`,
    'cordis.patch.json': JSON.stringify([
      { id: 'echo', use: './model.mjs' },
      { id: 'tools', config: { allow: ['shop__*'] } },
      { insert: [{ name: 'cordis-boot/agent/mcp', config }] },
    ]),
  })
  const output = await start('cordis-stdio-agent', []).succeeds('hello\r\n')
  const [, pid] = /pid (\d+)/.exec(output) ?? assert.fail(output)
  await sleep(1000)
  assert.ok(!isRunning(Number(pid)), 'the server still runs')
})

await test("plugin add installs for a product's user and in a project, and an edit is saved", async () => {
  const product = folder('product', {
    'acme.yml': '- { id: editor, name: ./editor.mjs }',
    'editor.mjs': `export const inject = ['launcher', 'loader']
      export function apply(ctx, config) {
        if (!config?.size) void ctx.launcher.ready.then(() => ctx.fiber.update({ size: 2 }))
      }`,
    'bin.mjs': `import { boot, installFailLoud, loadEnv } from 'cordis-boot'
      import { ownProcess } from 'cordis-boot/process'
      installFailLoud('acme')
      const launch = await ownProcess('acme', { tools: true, defaultConfig: new URL('acme.yml', import.meta.url) })
      const env = loadEnv('acme', await launch.envOptions(launch.config))
      launch.ready(await boot('acme', launch.config, launch.bootOptions(env)))`,
  })
  const plugin = folder('a plugin (v2)', {
    'package.json': '{ "name": "slack", "version": "1.0.0", "type": "module", "main": "a.js" }',
    'a.js': "export const apply = () => console.log('slack is up')",
  })
  folder('home/acme', { 'cordis.patch.yml': '# mine\r\n' })
  const acme = (...args) => start(join(product, 'bin.mjs'), args).succeeds()
  await acme('plugin', 'add', plugin)
  await acme('plugin', 'add', 'slack')
  assert.match(await acme(), /slack is up/)
  assert.match(readFileSync('home/acme/cordis.patch.yml', 'utf8'), /# mine\r\n[^]*size: 2/)
  await acme('plugin', 'remove', 'slack')
  assert.ok(!existsSync('home/acme/node_modules/slack'))

  // A folder that npm does not copy needs a junction.
  const cwd = folder('with plugin', { 'cordis.yml': '[]', 'package.json': '{}' })
  const run = (...args) =>
    start('cordis-boot', args, cwd, { npm_config_install_links: 'true' }).succeeds()
  await run('plugin', 'add', plugin)
  assert.match(await run('run'), /slack is up/)
  await run('plugin', 'remove', 'slack')
  assert.doesNotMatch(await run('run'), /slack is up/)
})

await test('init writes the template', async () => {
  const cwd = folder('neu ü', { 'notes.txt': '' })
  assert.match(await start('cordis-boot', ['init'], cwd).succeeds(), /npm test/)
  assert.ok(existsSync(join(cwd, 'src/bin.ts')) && existsSync(join(cwd, '.gitignore')))
})
