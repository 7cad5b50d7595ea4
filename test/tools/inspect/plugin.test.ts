import { mkdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { hostname } from 'node:os'
import { dirname, join } from 'node:path'
import { Context } from 'cordis'
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { createApp } from '../../../src/app/app.ts'
import { importDeclarations } from '../../../src/app/declarations.ts'
import { TRIAL_BOOT } from '../../../src/app/launcher.ts'
import { boot } from '../../../src/boot.ts'
import { readSettings } from '../../../src/env/settings.ts'
import { loadEnv } from '../../../src/load-env.ts'
import { Redactor } from '../../../src/report/secrets/redactor.ts'
import inspect from '../../../src/tools/inspect/index.ts'
import { batched, isOwnHost, listen, urlOf } from '../../../src/tools/inspect/serve/http.ts'
import { probe } from '../../../src/tools/inspect/tiers/app.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { writeFiles } from '../../support/scratch.ts'
import {
  enterProject,
  fast,
  full,
  get,
  secretsIn,
  SHOP,
  stateFiles,
  variablesOf,
} from './support.ts'

isolateProcessEnv()
beforeEach(() => {
  // A probe's deadline must not decide a test on a busy machine.
  vi.spyOn(AbortSignal, 'timeout').mockImplementation(() => new AbortController().signal)
})

const SERVED = { ...SHOP, 'cordis.yml': `${SHOP['cordis.yml']}- name: cordis:inspect\n` }
const BARE = { 'cordis.yml': '- name: cordis:inspect' }
const leases = () =>
  Object.entries(stateFiles())
    .filter(([file]) => file.includes('leases'))
    .map(([file, text]) => ({ file, ...JSON.parse(text) }))
const leasedUrl = () => vi.waitFor(() => leases()[0].url)

async function start(builtins = {}, options = {}) {
  const ctx = await boot('shop', 'cordis.yml', {
    builtins: { inspect, ...builtins },
    warn() {},
    ...options,
  })
  onTestFinished(() => ctx.fiber.dispose())
  return ctx
}

function gate() {
  let open
  return Object.assign(new Promise((resolve) => (open = resolve)), { open })
}

async function mockServer(handle) {
  const server = createServer(handle)
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => server.close().closeAllConnections())
  return { port: server.address().port, url: `http://127.0.0.1:${server.address().port}` }
}

describe('cordis:inspect', () => {
  it('serves only the probes with routes: health, and writes no lease', async () => {
    const free = createServer()
    await new Promise((resolve) => free.listen(0, '127.0.0.1', resolve))
    const { port } = free.address()
    await new Promise((resolve) => free.close(resolve))
    enterProject({
      'cordis.yml': `- { name: cordis:inspect, config: { routes: health, port: ${port} } }`,
    })
    await start()
    const statusOf = async (path) => (await get(`http://127.0.0.1:${port}${path}`)).status
    const paths = ['/healthz', '/readyz', '/api/v1/environment', '/api/v1/app']
    expect(await Promise.all(paths.map(statusOf))).toEqual([200, 200, 404, 404])
    expect(leases()).toEqual([])
  })

  it('refuses other routes', async () => {
    enterProject({ 'cordis.yml': '- { name: cordis:inspect, config: { routes: helth } }' })
    await expect(start()).rejects.toThrow('routes must be "all" or "health"')
  })

  it('answers from boot to shutdown, and is ready only while the whole tree is up', async () => {
    enterProject({ 'cordis.yml': '- name: cordis:inspect\n- name: cordis:slow' })
    const [started, stopped] = [gate(), gate()]
    const booting = start({
      async slow(ctx) {
        await started
        ctx.effect(() => () => stopped)
      },
    })
    const url = await leasedUrl()
    const ready = () => get(`${url}/readyz`)
    expect(await ready()).toEqual({
      status: 503,
      body: { state: 'starting', waitingFor: ['cordis:slow is not up yet'] },
    })
    expect((await get(`${url}/healthz`)).status).toBe(200)
    expect((await get(`${url}/api/v1/environment`)).body).toMatchObject({
      problems: [],
      app: { value: { entries: { 1: { state: 'starting' } } } },
    })
    expect((await fast()).app.value.state).toBe('starting')
    started.open()
    const ctx = await booting
    expect(await ready()).toEqual({ status: 200, body: { state: 'ready' } })

    const late = ctx.plugin(() => Promise.reject(new Error('late')))
    await late.then(undefined, () => {})
    expect(await ready()).toEqual({ status: 503, body: { state: 'failed' } })
    await late.dispose()
    expect(await ready()).toEqual({ status: 200, body: { state: 'ready' } })

    const disposal = ctx.fiber.dispose()
    expect(await ready()).toEqual({ status: 503, body: { state: 'stopping' } })
    stopped.open()
    await disposal
    await vi.waitFor(() => expect(leases()).toEqual([]))
    await expect(ready()).rejects.toThrow('ECONNREFUSED')
  })

  it('serves the values the app started with, despite edits, and writes no cache', async () => {
    const dir = enterProject({ ...SERVED, '.env.test': 'MODAL=yes' })
    const config = join(dir, 'cordis.yml')
    loadEnv('shop', {
      config,
      mode: 'test',
      overrides: { SHOP_PORT: '3333' },
      declarations: (await importDeclarations(createApp({ name: 'shop' }))).declarations,
    })
    await start()
    writeFiles(dir, { '.env.test': 'MODAL=no', 'cordis.env.mjs': 'throw new Error("run again")' })
    const url = await leasedUrl()
    const { body } = await get(`${url}/api/v1/environment`)
    expect(variablesOf(body)).toMatchObject({
      MODAL: { value: 'yes', origin: { line: 1 } },
      SHOP_PORT: { origin: { layer: 'override' } },
    })
    expect(body.app.value.entries[0]).toMatchObject({
      state: 'active',
      provides: ['db'],
      version: { value: '1.2.0' },
    })
    // Timing the imports would make them run one by one.
    expect(body.app.value.entries[0]).not.toHaveProperty('importMs')
    expect(body.problems).toEqual([])
    expect(secretsIn(body)).toEqual([])
    expect(Object.keys(stateFiles())).toHaveLength(1)
    expect((await get(`${url}/api/v1/environment/explain?name=MOD`)).body).toMatchObject({
      mode: 'test',
      variables: [{ name: 'MODAL' }],
    })
    expect((await fast()).app.value).toEqual(body.app.value)
  })

  it('ignores a host from .env and masks secrets under the three-line bin', async () => {
    enterProject({
      ...SERVED,
      'cordis.env.mjs': SHOP['cordis.env.mjs'].replace('SHOP_SEED', 'SHOP_OTHER'),
      '.env': 'CORDIS_HTTP_HOST=127.0.0.2\nSHOP_OTHER=other-value\nSHOP_PORT=1\n',
    })
    const serve = async () => {
      const ctx = await start()
      const { body } = await get(`${await leasedUrl()}/api/v1/environment`)
      await ctx.fiber.dispose()
      return body
    }
    loadEnv('shop')
    const cold = await serve()
    expect(cold.app.value.url).toContain('127.0.0.1')
    expect(JSON.stringify(cold)).not.toContain('other-value')
    await full()
    const warm = await serve()
    expect(variablesOf(warm)).toMatchObject({
      SHOP_OTHER: { value: '***' },
      SHOP_PORT: { value: '1', origin: { line: 3 } },
    })
    expect(warm.environment.value.summary).toEqual({
      configured: ['SHOP_PORT', 'SHOP_OTHER'],
      defaulted: [],
      total: 5,
    })
  })

  it('works on a plain cordis context, and leaves no lease if disposed at once', async () => {
    enterProject({})
    const ctx = new Context()
    const fiber = await ctx.plugin(inspect)
    expect((await get(`${await leasedUrl()}/api/v1/environment`)).body.app.value.state).toBe(
      'ready',
    )
    expect((await get(`${await leasedUrl()}/readyz`)).status).toBe(200)
    await fiber.dispose()
    const brief = ctx.plugin(inspect)
    await Promise.resolve()
    await brief.dispose()
    expect(leases()).toEqual([])
  })

  it('takes no port or lease in a trial boot, but otherwise fails on a busy port', async () => {
    const { port } = await mockServer(() => {})
    enterProject({ 'cordis.yml': `- { name: cordis:inspect, config: { port: "${port}" } }` })
    await start({}, { prepare: (ctx) => ctx.provide('launcher', { [TRIAL_BOOT]: true }) })
    await expect(start()).rejects.toThrow(`cannot listen on port ${port} of 127.0.0.1`)
    expect(leases()).toEqual([])
  })

  it.each([
    ['9100', 'must be a map'],
    ['{ host: a }', '"host" is not a setting'],
    ['{ port: 65536 }', 'from 0 to 65535'],
    ['{ port: [1] }', 'from 0 to 65535'],
  ])('refuses the config %s', async (config, text) => {
    enterProject({ 'cordis.yml': `- { name: cordis:inspect, config: ${config} }` })
    await expect(start()).rejects.toThrow(text)
  })

  it('continues with a warning when it cannot write its lease', async () => {
    process.env.CORDIS_STATE_DIR = join(enterProject(BARE), 'cordis.yml')
    const warn = vi.fn()
    await start({}, { warn })
    expect(warn).toHaveBeenCalledExactlyOnceWith(
      expect.stringMatching(
        /will not find http:\/\/127\.0\.0\.1:\d+, since its address could not be saved/,
      ),
    )
  })
})

describe('a lease (the file that points to a running app)', () => {
  it('is valid only while its app answers, and is removed once its process is gone', async () => {
    enterProject(BARE)
    const ctx = await start()
    const [{ file, ...lease }] = leases()
    await ctx.fiber.dispose()
    const otherApp = await mockServer((_, response) =>
      response.end(JSON.stringify({ url: otherApp.url, instance: 'another', state: 'ready' })),
    )
    const pid = 2 ** 30
    writeFiles(dirname(file), {
      '1.json': JSON.stringify({ ...lease, pid }),
      '2.json': JSON.stringify({ ...lease, pid, url: otherApp.url }),
      '3.json': JSON.stringify({ ...lease, pid, url: 'no url' }),
      'alive.json': JSON.stringify({ ...lease, pid: process.ppid }),
      'damaged.json.tmp': '{',
    })
    mkdirSync(join(dirname(file), 'folder.json.d'))
    expect(await fast()).toMatchObject({ app: { status: 'unavailable' }, problems: [] })
    await start()
    expect(leases().map((one) => one.pid)).toEqual([process.pid, process.ppid])
    writeFileSync(join(dirname(file), '4.json'), '{')
    expect((await fast()).app.value.state).toBe('ready')
  })

  it('is not followed to another machine', async () => {
    const http = vi.spyOn(process.getBuiltinModule('node:http'), 'get').mockImplementation(() => {
      throw new Error('not sent')
    })
    expect(await probe({ url: 'http://elsewhere.invalid', instance: '', pid: 1 })).toBeUndefined()
    expect(http).not.toHaveBeenCalled()
  })

  it('is ignored when the reply is over the size limit', async () => {
    const { url } = await mockServer((_, response) =>
      response.end(JSON.stringify({ url, instance: 'a', pad: ' '.repeat(33 << 20) })),
    )
    expect(await probe({ url, instance: 'a', pid: 1 })).toBeUndefined()
  })
})

describe('the HTTP server', () => {
  async function serve(host) {
    const listening = await listen(
      {
        '/works': () => ({ status: 200, body: 1 }),
        '/throws': () => Promise.reject(new Error('no disk')),
      },
      0,
      host,
      new Redactor(),
    )
    onTestFinished(listening.close)
    return listening
  }

  it.each([
    ['/works', {}, 200, /^1$/],
    ['/works', { method: 'HEAD' }, 200, /^""$/],
    ['/works', { headers: { host: 'localhost:1' } }, 200, /^1$/],
    ['/works', { headers: { host: 'rebound.example' } }, 403, /Host header/],
    ['/works', { method: 'POST' }, 405, /read-only/],
    ['/works', { headers: { 'content-length': 2 }, body: '{}' }, 413, /limit of 0 bytes/],
    ['/works', { headers: { padding: 'x'.repeat(17_000) } }, 431, /limit of 16 KiB/],
    ['/constructor', {}, 404, /there are \/works/],
    ['/throws', {}, 500, /no disk/],
  ])('answers %s %#', async (path, options, status, body) => {
    const reply = await get((await serve('127.0.0.1')).url + path, options)
    expect(reply.status).toEqual(status)
    expect(JSON.stringify(reply.body)).toMatch(body)
  })

  it('binds loopback when no host is chosen, and refuses what is not HTTP', async () => {
    const { address, port } = (
      await serve(readSettings({ CORDIS_HTTP_HOST: ' ' }).httpHost)
    ).server.address()
    expect(address).toBe('127.0.0.1')
    expect(
      String(Buffer.concat(await connect(port, address).end('hello\r\n\r\n').toArray())),
    ).toMatch(/^HTTP\/1.1 400/)
  })

  it.each([
    [undefined, '127.0.0.1', false],
    ['10.0.0.5', '127.0.0.1', false],
    ['127.0.0.1.example', '127.0.0.1', false],
    ['[::1]:80', '::1', true],
    ['10.0.0.5:80', '0.0.0.0', true],
    ['App.internal', 'app.internal', true],
    [hostname(), '::', true],
    ['rebound.example', '0.0.0.0', false],
  ])('accepts the Host header %s when bound to %s: %s', (header, bound, expected) => {
    expect(isOwnHost(header, bound)).toBe(expected)
  })

  it('gives a wildcard address as loopback', () => {
    expect(urlOf('0.0.0.0', 1)).toBe('http://127.0.0.1:1')
    expect(urlOf('::', 1)).toBe('http://[::1]:1')
  })

  it('batches waiting requests into one fresh run, even after a failed run', async () => {
    const first = gate()
    let runs = 0
    const take = batched(async () =>
      ++runs === 1 ? first.then(() => Promise.reject(new Error('first'))) : runs,
    )
    const failing = take()
    await vi.waitFor(() => expect(runs).toBe(1))
    const later = Promise.all([take(), take()])
    first.open()
    await expect(failing).rejects.toThrow('first')
    expect(await later).toEqual([2, 2])
  })
})
