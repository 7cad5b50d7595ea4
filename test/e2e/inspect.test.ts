import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { isExportable } from '../../src/tools/inspect/shell-names.ts'
import { install, scratch, writeFiles } from '../support/scratch.ts'
import { binPath, runBin, startBin, startNode } from '../support/spawn.ts'
import {
  get,
  hasProgram,
  secretsIn,
  SHOP,
  stateFiles,
  variablesOf,
} from '../tools/inspect/support.ts'

const NOISE = 'console.log("noise"); process.getBuiltinModule("fs").writeSync(1, "noise");'
const NOISY = {
  ...SHOP,
  'helper.mjs': NOISE,
  'cordis.env.mjs': `${SHOP['cordis.env.mjs']};${NOISE}`,
}

function project(files) {
  const options = {
    cwd: install(scratch(files), 'cordis-boot'),
    env: { PATH: process.env.PATH, HOME: scratch() },
  }
  return {
    options,
    cli: (...args) => runBin('cordis-boot', args, options),
    start: (...args) => startBin('cordis-boot', args, options),
  }
}

it('gives the same snapshot by CLI, HTTP and MCP, without secrets or stray output', async () => {
  const { options, cli, start } = project(NOISY)
  expect(JSON.parse((await cli('check', '--boot', '--json')).stdout).ok).toBe(true)
  const snapshot = JSON.parse((await cli('status', '--json')).stdout)
  const explanation = JSON.parse((await cli('explain', 'SHOP_', '--json')).stdout)

  const server = start('serve', '--http', '0')
  await server.printed('/api/v1/environment\n')
  const [url] = /http:\S+/.exec(server.output.stdout)
  expect((await get(url)).body).toEqual(snapshot)
  expect((await get(`${url}/explain?name=SHOP_`)).body).toEqual(explanation)

  const client = Object.assign(new Client({ name: 'test', version: '1' }), { onerror: vi.fn() })
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [binPath('cordis-boot'), 'serve', '--mcp'],
      stderr: 'ignore',
      ...options,
    }),
  )
  onTestFinished(() => client.close())
  expect(
    JSON.parse((await client.readResource({ uri: 'cordis://environment' })).contents[0].text),
  ).toEqual(snapshot)
  expect(
    (await client.callTool({ name: 'explain', arguments: { name: 'SHOP_' } })).structuredContent,
  ).toEqual(explanation)
  expect(client.onerror).not.toHaveBeenCalled()

  const graph = await cli('graph', '--format', 'mermaid')
  expect(graph.stdout).toMatch(/^flowchart LR\n/)
  expect(secretsIn([snapshot, explanation, graph, stateFiles(options.env.HOME)])).toEqual([])
})

it('answers the MCP requests of a pipe that closes at once', async () => {
  const params = {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'test', version: '1' },
  }
  const requests = [
    { id: 1, method: 'initialize', params },
    { id: 2, method: 'resources/read', params: { uri: 'cordis://environment' } },
  ]
  const input = requests
    .map((request) => `${JSON.stringify({ jsonrpc: '2.0', ...request })}\n`)
    .join('')
  const { status, stdout } = await runBin('cordis-boot', ['serve', '--mcp'], {
    ...project(SHOP).options,
    input,
  })
  const ids = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).id)
  expect({ status, ids }).toEqual({ status: 0, ids: [1, 2] })
})

describe('a running app', () => {
  const SERVED = { ...SHOP, 'cordis.yml': `${SHOP['cordis.yml']}- name: cordis:inspect\n` }
  const THREE_LINES = `import { boot, installFailLoud, loadEnv } from 'cordis-boot'
    installFailLoud('shop'); loadEnv('shop'); await boot('shop', 'cordis.yml')`

  async function startServed(args) {
    const { options, cli } = project({ ...SERVED, 'bin.mjs': THREE_LINES })
    const app = startNode(args, options)
    const find = async () => JSON.parse((await cli('status', '--fast', '--json')).stdout).app.value
    // Each `find` starts a process, so wait for the lease file first.
    const stateNames = () => Object.keys(stateFiles(options.env.HOME)).join()
    await vi.waitFor(() => expect(stateNames(), app.output.stderr).toContain('leases'), 30_000)
    const { url } = await find()
    await vi.waitFor(async () => expect((await get(`${url}/readyz`)).status).toBe(200), 30_000)
    const stop = () => app.child.kill('SIGTERM') && app.done
    return { dir: options.cwd, cli, find, url, stop }
  }

  it.each([
    ['supervise', [binPath('cordis-boot'), 'supervise'], '.env.local'],
    ['the three-line bin', ['bin.mjs'], '.env'],
  ])('is found by status under %s, and says where its values came from', async (_, args, file) => {
    const { dir, url, stop } = await startServed(args)
    const { body } = await get(`${url}/api/v1/environment`)
    expect(variablesOf(body).SHOP_PORT.origin.file).toEqual(join(dir, file))
    expect(secretsIn(body)).toEqual([])
    await stop()
  })

  it('is still found after check --boot, until it exits', async () => {
    const { cli, find, url, stop } = await startServed([binPath('cordis-boot'), 'run'])
    expect((await cli('check', '--boot')).status).toBe(0)
    expect((await cli('enter', '--shell', 'bash')).stdout).toContain(`export CORDIS_URL='${url}'`)
    await stop()
    expect(await find()).toBeUndefined()
  })
})

it('disposes the tree of a check --boot that is stopped', async () => {
  const { options, start } = project({
    'cordis.yml': '- name: ./a.mjs\n- name: ./b.mjs',
    'a.mjs': `export function apply(ctx) {
      ctx.effect(() => () => process.getBuiltinModule('fs').writeFileSync('disposed', ''))
      console.log('up')
    }`,
    'b.mjs': 'export const apply = () => new Promise((done) => setTimeout(done, 60_000))',
  })
  const check = start('check', '--boot')
  await check.printed('up')
  check.child.kill('SIGTERM')
  expect((await check.done).status).toBe(143)
  expect(existsSync(join(options.cwd, 'disposed'))).toBe(true)
})

it.each([
  ['status', '--fast'],
  ['enter', '--shell=bash'],
])('loads neither cordis, HTTP nor crypto for %s %s', async (...args) => {
  const { options, cli } = project({
    ...SHOP,
    'list.cjs': `process.on('exit', () => {
    const loaded = [...process.moduleLoadList]
    const session = new (require('node:inspector').Session)()
    session.connect()
    session.on('Debugger.scriptParsed', ({ params }) => {
      if (params.url.startsWith('file:')) loaded.push(params.url)
    })
    session.post('Debugger.enable')
    require('node:fs').writeFileSync('loaded', loaded.join('\\n'))
  })`,
  })
  await cli('check')
  await startNode(['-r', './list.cjs', binPath('cordis-boot'), ...args], options).done
  const loaded = readFileSync(join(options.cwd, 'loaded'), 'utf8')
  expect(loaded.match(/(?<=\/dist\/).+/g).sort(), 'each extra file slows the start').toEqual(
    [
      'bins/cordis-boot.js',
      'chunks/bin.js',
      'chunks/core.js',
      'chunks/validate.js',
      'chunks/rolldown-runtime.js',
      'chunks/snapshot.js',
      `chunks/${args[0]}.js`,
    ].sort(),
  )
  // The last comes with an import of node:fs, which the build avoids.
  const heavyBuiltin = /^NativeModule (?:http|crypto|internal\/fs\/streams)$/
  const heavyPackage = /node_modules\/(?:cordis|@cordisjs|zod|tinyglobby)\//
  expect(
    loaded.split('\n').filter((name) => heavyBuiltin.test(name) || heavyPackage.test(name)),
  ).toEqual([])
})

describe('enter, in a real shell', () => {
  const VALUES = [
    "it's",
    "''",
    '"quoted"',
    '$(touch ran) `touch ran` (touch ran) $HOME',
    'back\\slash\\',
    "\\'; touch ran; '",
    'two\nlines\n',
    ' * ~ !! {a,b} ',
    '商店 é',
    '',
    '-n',
  ]
  const ENTER = `'${process.execPath}' '${binPath('cordis-boot')}' enter`
  const FLAGS = VALUES.map((_, at) => `--env "V${at}=$IN${at}"`).join(' ')
  const PRINT = `'${process.execPath}' -p 'JSON.stringify(process.env)'`
  const SHELLS = [
    {
      shell: 'bash',
      apply: (flags) => `eval "$(${ENTER} --shell bash ${flags})"`,
      listSpecials: 'compgen -v',
    },
    {
      shell: 'zsh',
      apply: (flags) => `setopt rc_quotes; eval "$(${ENTER} --shell zsh ${flags})"`,
      listSpecials: 'for k v in ${(kv)parameters}; [[ $v == (*special*|integer*) ]] && echo $k',
    },
    {
      shell: 'fish',
      apply: (flags) => `${ENTER} --shell fish ${flags} | source`,
      listSpecials: 'set -n',
    },
  ]

  function inShell(files) {
    const { options } = project({ 'cordis.yml': '[]', ...files })
    const env = {
      ...options.env,
      LANG: 'C.UTF-8',
      ...Object.fromEntries(VALUES.map((value, at) => [`IN${at}`, value])),
    }
    const run = (program, ...args) =>
      spawnSync(program, args, { cwd: options.cwd, env, encoding: 'utf8' }).stdout
    return { run, dir: options.cwd }
  }

  describe.each(SHELLS)('$shell', ({ shell, apply, listSpecials }) => {
    it.skipIf(!hasProgram(shell))(
      'exports any value literally, and picks up edits to .env on a second run',
      () => {
        const { run, dir } = inShell({ '.env': 'EDITED=1\nREMOVED=1' })
        const env = JSON.parse(
          run(shell, '-c', [apply(FLAGS), 'echo EDITED=2 > .env', apply(FLAGS), PRINT].join('\n')),
        )
        expect(VALUES.map((_, at) => env[`V${at}`])).toEqual(VALUES)
        expect(env.EDITED).toBe('2')
        expect(env.REMOVED).toBeUndefined()
        expect(existsSync(join(dir, 'ran'))).toBe(false)
      },
    )

    it.skipIf(!hasProgram(shell))(
      "treats none of the shell's special variables as exportable",
      () => {
        const names = inShell({}).run(shell, '-c', listSpecials).split('\n')
        expect(names).toContain('PATH')
        expect(
          names.filter(
            (name) =>
              isExportable(name) && !/^(?:IN\d+|LANG|LC_\w+|USER|HOSTNAME|\w+TYPE)$/.test(name),
          ),
        ).toEqual([])
      },
    )
  })

  it.skipIf(!hasProgram('direnv'))(
    'direnv exports any value literally, and watches a file that does not exist yet',
    () => {
      const { run, dir } = inShell({
        '.envrc': `eval "$(${ENTER} --shell direnv ${FLAGS})"`,
        '.env': 'A=1',
      })
      run('direnv', 'allow')
      writeFiles(dir, { later: 'A=2' })
      const hook = 'eval "$(direnv export bash)"'
      const env = JSON.parse(
        run(
          'bash',
          '-c',
          [hook, 'FIRST=$A; export FIRST', 'mv later .env.local', hook, PRINT].join('\n'),
        ),
      )
      expect(VALUES.map((_, at) => env[`V${at}`])).toEqual(VALUES)
      expect(env).toMatchObject({ FIRST: '1', A: '2' })
      expect(existsSync(join(dir, 'ran'))).toBe(false)
    },
  )
})
