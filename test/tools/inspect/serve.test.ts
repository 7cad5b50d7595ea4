import { PassThrough } from 'node:stream'
import { Client } from '@modelcontextprotocol/client'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { expect, it, onTestFinished, vi } from 'vitest'
import { isolateProcessEnv } from '../../env/support.ts'
import { runCli, startCli } from '../../support/cli.ts'
import { writeFiles } from '../../support/scratch.ts'
import { enterProject, get, SHOP, stateFiles, variablesOf } from './support.ts'

isolateProcessEnv()

function serve(...args) {
  const cli = startCli('serve', ...args)
  onTestFinished(() => void cli.proc.emit('SIGTERM'))
  return {
    ...cli,
    url: () => vi.waitFor(() => /http:\S+/.exec(cli.output.stdout + cli.output.stderr)[0], 30_000),
  }
}

it('serves edits to .env files, plugins and declarations, and writes no cache', async () => {
  const dir = enterProject({
    ...SHOP,
    'db.mjs': 'export { provide } from "./helper.mjs"; export function apply() {}',
    'helper.mjs': 'export const provide = "old"',
  })
  const { url, proc, exited } = serve('--http', '0')
  const fetchValues = async () => {
    const { body } = await get(await url())
    return {
      provides: body.plugins.value.entries[0].provides,
      port: variablesOf(body).SHOP_PORT.value,
      host: variablesOf(body).SHOP_HOST.value,
    }
  }
  expect(await fetchValues()).toEqual({ provides: ['old'], port: '2222', host: 'default-host' })
  writeFiles(dir, {
    'helper.mjs': 'export const provide = "new"',
    '.env.local': '',
    'cordis.env.mjs': SHOP['cordis.env.mjs'].replace('default-host', 'edited'),
  })
  expect(await fetchValues()).toEqual({ provides: ['new'], port: '1111', host: 'edited' })
  expect((await get(`${await url()}/explain`)).body.variables.length).toBeGreaterThan(5)
  expect(await get(`${await url()}/explain?name=NONE`)).toMatchObject({
    status: 404,
    body: { error: { code: 'variable-unknown' } },
  })
  expect(stateFiles()).toEqual({})
  proc.emit('SIGTERM')
  expect((await exited).status).toBe(143)
})

it('says in one line that a port is taken', async () => {
  enterProject({})
  const { port } = new URL(await serve('--http', '0').url())
  expect(
    await runCli('serve', '--http', port, '--env', 'CORDIS_HTTP_HOST=127.0.0.1'),
  ).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^cordis-boot: cannot listen on port.*\n$/),
  })
})

it.each([[[]], [['--http', '70000']], [['--http', 'web']]])(
  'refuses the flags %j',
  async (args) => {
    expect((await runCli('serve', ...args)).status).toBe(2)
  },
)

it('serves the resource and the tool over MCP, and exits when stdin ends', async () => {
  enterProject()
  const { proc, exited, url } = serve('--mcp', '--http', '0')
  const replies = new PassThrough()
  proc.stdout.write = replies.write.bind(replies)
  const client = new Client({ name: 'test', version: '1' })
  // The framing is the same in both directions, so the server's transport also works for a client.
  await client.connect(new StdioServerTransport(replies, proc.stdin))
  const { contents } = await client.readResource({ uri: 'cordis://environment' })
  expect(JSON.parse(contents[0].text).project.value.name.value).toBe('shop')
  expect(
    (await client.callTool({ name: 'explain', arguments: { name: 'SHOP_PORT' } })).structuredContent
      .variables,
  ).toMatchObject([{ value: '2222' }])
  expect(await client.callTool({ name: 'explain', arguments: { name: 'NONE' } })).toMatchObject({
    isError: true,
  })
  await new Promise((resolve) => proc.stdin.end().once('end', resolve))
  await expect(get(await url())).rejects.toThrow('ECONNREFUSED')
  proc.emit('beforeExit')
  expect((await exited).status).toBe(0)
})

it('exits 1 on an MCP message over the size limit, and reports the limit', async () => {
  enterProject({})
  const { proc, exited } = serve('--mcp')
  proc.stdin.write('x'.repeat(2 << 20))
  expect(await exited).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/an MCP message was refused: .*1048576/),
  })
})

it('gives the install command when the MCP SDK is missing', async () => {
  vi.doMock('@modelcontextprotocol/server', () => Promise.reject(new Error('not found')))
  onTestFinished(() => vi.doUnmock('@modelcontextprotocol/server'))
  expect(await runCli('serve', '--mcp')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^[^\n]*run "npm install @modelcontextprotocol\/server"\n$/),
  })
})
