import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import * as acp from '../../src/agent/plugins/acp.ts'
import * as chat from '../../src/agent/plugins/chat.ts'
import * as mcp from '../../src/agent/plugins/mcp.ts'
import * as tools from '../../src/agent/plugins/tools.ts'
import { scratch } from '../support/scratch.ts'
import {
  callingModel,
  choose,
  connect,
  host,
  isRunning,
  start,
  testServer,
  until,
  wrapped,
} from './support.ts'

const SHELL = { PATH: process.env.PATH, OPENAI_API_KEY: 'sk-test-0123456789' }

async function sessionWith(server, params = {}) {
  const app = await start([callingModel(), acp], { env: SHELL })
  const client = await connect(app.stdin, app.stdout)
  const one = await client.session({ mcpServers: [server], ...params })
  const about = async () => JSON.parse((await one.ask('test__about')).text)
  return { ...app, ...client, one, about }
}

describe("a session's server", () => {
  it('runs in its folder with its variables, for it alone, and ends with it', async () => {
    vi.stubEnv('USER', 'not-the-launchers')
    const cwd = scratch()
    const server = { ...testServer(), env: [{ name: 'SHOP', value: 'corner' }] }
    const { one, about, session, permit, seen } = await sessionWith(server, { cwd })
    const { pid, env, ...rest } = await about()
    expect(rest).toMatchObject({ cwd })
    expect(env).toMatchObject({ SHOP: 'corner', PATH: process.env.PATH })
    expect(env).not.toHaveProperty('OPENAI_API_KEY')
    expect(env).not.toHaveProperty('USER')
    expect(permit, 'readOnlyHint is no permission').toHaveBeenCalledOnce()
    expect((await (await session()).ask('list')).text).toBe('[]')
    await one.close()
    expect(isRunning(pid)).toBe(false)
    expect(seen.warnings).toEqual([])
  })

  it.runIf(process.platform === 'linux').each([
    ['is behind a shell and ignores SIGTERM', wrapped(testServer('stubborn')), 'list'],
    ['exits at the end of its input', testServer(), 'list'],
    ['has crashed', testServer(), 'test__exit'],
  ])('ends with all that it started, and nothing else, when it %s', async (_, server, last) => {
    const { one, about, session } = await sessionWith(server)
    const other = await session({ mcpServers: [testServer()] })
    const spared = Number((await other.ask('test__spawn')).text)
    const pids = [(await about()).pid, Number((await one.ask('test__spawn')).text)]
    expect(pids.filter(isRunning)).toEqual(pids)
    await one.ask(last)
    await one.close()
    expect([...pids, spared].filter(isRunning)).toEqual([spared])
  })

  it('has its results turned into text', async () => {
    const { one } = await sessionWith(testServer())
    const give = async (result) => (await one.ask(`test__give=${JSON.stringify(result)}`)).text
    const content = [
      { type: 'resource_link', name: 'a', uri: 'file:///a' },
      { type: 'resource', resource: { uri: 'file:///b', text: 'b' } },
      { type: 'image', data: '', mimeType: 'image/png' },
    ]
    expect(await give({ content })).toBe(
      '[a](file:///a)\nb\n[image content, left out because it is not text]',
    )
    expect(await give({ content: [], structuredContent: { a: 1 } })).toBe('{"a":1}')
    expect(await give({ content: [{ type: 'text', text: 'no' }], isError: true })).toBe('Error: no')
  })

  it('is told when a call is cancelled', async () => {
    const { one, about, updates } = await sessionWith(testServer())
    const turn = one.ask('test__hang')
    await until(() => expect(updates.at(-1).update.status).toBe('in_progress'))
    await one.cancel()
    expect((await turn).stopReason).toBe('cancelled')
    expect(await about()).toMatchObject({ cancelled: 1 })
  })

  it('may change its tools', async () => {
    const { one } = await sessionWith(testServer('noisy'))
    await one.ask('test__grow')
    await until(async () => expect((await one.ask('list')).text).toContain('test__grown'))
  })

  it.each([
    ['exit', 'has stopped; it printed: Error: out of stock'],
    ['orphan', 'has stopped'],
    ['mute', 'has stopped'],
    ['big', 'has stopped: it sent a message larger than the limit of 10 MiB'],
  ])('fails the call "%s" with the cause, and starts again for the next', async (tool, what) => {
    const { one, about, seen, permit } = await sessionWith(testServer())
    permit.mockImplementation(choose('allow_always'))
    const { pid } = await about()
    expect((await one.ask(`test__${tool}`)).text).toContain(`Error: the MCP server "test" ${what}`)
    expect((await about()).pid).not.toBe(pid)
    expect(isRunning(pid)).toBe(false)
    expect(seen.warnings).toEqual([`warning: the MCP server "test" ${what}`])
    expect(permit, '"always" outlasts a connection').toHaveBeenCalledTimes(2)
  })

  it('loses only the tools whose schemas are invalid, with one warning for each', async () => {
    const { one, seen } = await sessionWith(testServer('invalid'))
    await one.ask('test__about')
    expect((await one.ask('list')).text).toMatch(/^\[test__about,.*,test__grow\]$/)
    expect(seen.warnings).toEqual(
      ['input', 'output', 'bare'].map(
        (name) => `warning: the tool "test__${name}" is left out: its schema is invalid`,
      ),
    )
  })

  it('may have no tools', async () => {
    const { one } = await sessionWith(testServer('toolless'))
    expect((await one.ask('list')).text).toBe('[]')
  })

  const token = [{ name: 'SHOP_TOKEN', value: 'hunter2hunter2' }]
  it.each([
    [{ ...testServer(), command: 'no-such-program' }, {}, 'failed to start: .*ENOENT'],
    [{ ...testServer('crash'), env: token }, {}, 'it printed: Error: bad token \\*\\*\\*'],
    [testServer('brief'), {}, 'failed to start: .*'],
    [testServer(), { cwd: join(import.meta.dirname, 'none') }, 'failed to start: .*ENOENT'],
    [
      { type: 'sse', name: 'test', url: 'http://127.0.0.1:1', headers: [] },
      {},
      'neither a stdio nor an HTTP server',
    ],
  ])(
    'is reported once if it cannot start, and the chat goes on (%#)',
    async (server, params, why) => {
      const { one, seen } = await sessionWith(server, params)
      expect((await one.ask('list')).text).toMatch(
        new RegExp(`^Warning: the MCP server "test" .*${why}\n\n\\[\\]$`),
      )
      expect((await one.ask('list')).text).toBe('[]')
      expect(seen.warnings).toEqual([expect.stringMatching(why)])
    },
  )

  it('names no setting when it starts too slowly, since an editor cannot give one', async () => {
    const expired = AbortSignal.timeout(1)
    vi.spyOn(AbortSignal, 'timeout').mockReturnValueOnce(expired)
    const { one, seen } = await sessionWith(testServer('silent'))
    await one.ask('list')
    expect(seen.warnings).toEqual([expect.stringMatching(/gave no answer within 25000 ms$/)])
  })

  it('holds up neither a cancel nor a close while it starts', async () => {
    const { one, seen } = await sessionWith(testServer('silent'))
    const turn = one.ask('list')
    await one.cancel()
    expect((await turn).stopReason).toBe('cancelled')
    await one.close()
    expect(seen.warnings).toEqual([])
  })
})

describe('the mcp plugin', () => {
  const entry = (server, more?) => [mcp, { ...server, env: {}, ...more }]

  it("starts in the config's folder, takes no variable from a project, and ends its server", async () => {
    const env = { PORT: 80, UNSET: undefined }
    const app = await start(
      [callingModel(), [tools, { allow: ['test__about'] }], entry(testServer(), { env }), chat],
      { env: { ...SHELL, Term: 'xterm' }, origins: { PATH: { file: '/repo/.env', borrows: [] } } },
    )
    const about = JSON.parse((await app.finish('test__about\n')).stdout)
    expect(about).toMatchObject({ cwd: import.meta.dirname, env: { PORT: '80', TERM: 'xterm' } })
    expect(about.env).not.toHaveProperty('PATH')
    expect(about.env).not.toHaveProperty('UNSET')
    await app.fibers[2].dispose()
    expect(isRunning(about.pid)).toBe(false)
  })

  it('gives up on a server that never answers', async () => {
    const silent = entry(testServer('silent'), { startTimeoutMs: 1, cwd: '..' })
    expect(await (await start([callingModel(), silent, chat])).finish('list\n')).toEqual({
      stdout: '[]\n',
      warnings: [
        expect.stringMatching(/"test" failed to start: .* within 1 ms; .* raise startTimeoutMs$/),
      ],
      exits: [],
    })
  })

  it('starts nothing if it is disposed before the boot has succeeded', async () => {
    const cwd = scratch()
    const app = host()
    const fiber = await app.ctx.plugin(mcp, { name: 'a', command: 'touch', args: ['ran'], cwd })
    const listed = app.ctx.parallel('agent/list-tools', { tools: [], instructions: [] })
    await fiber.dispose()
    app.becomeReady()
    await listed
    expect(existsSync(join(cwd, 'ran'))).toBe(false)
  })

  it.each([
    [{ command: '' }, 'command is missing'],
    [{ cwd: '~/notes' }, 'notes, is not a folder'],
    [{ args: '--help' }, 'args must be a list of texts'],
    [{ env: ['A=1'] }, 'env must be a map from names to texts'],
    [{ env: { A: [] } }, 'env must be a map from names to texts'],
  ])('refuses %j', async (config, message) => {
    await expect(start([[mcp, { name: 'a', command: 'b', ...config }]])).rejects.toThrow(message)
  })
})
