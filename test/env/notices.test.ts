import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { defineEnv, field } from '../../src/env/index.ts'
import { loadEnv } from '../../src/index.ts'
import { unavailable } from '../../src/tools/inspect/snapshot.ts'
import { environmentTier, withoutDeclarations } from '../../src/tools/inspect/tiers/environment.ts'
import { scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'
import { codesOf, gatherIn, isolateProcessEnv, linesOf } from './support.ts'

isolateProcessEnv()

const inspected = (env) =>
  environmentTier(withoutDeclarations(env, unavailable('not cached')), (text) => text)

describe('a required reference', () => {
  it.each([
    ['A=${B:?set the host}/x', 'A requires B, which is not set; set the host'],
    ['A=${B:?}\nB=', 'A requires B, which is empty; set B'],
    ['A=${A?ask Ann}', 'A requires a value, which is not set; ask Ann'],
    ['A=${B?not ${C}}\nC=open-sesame', 'A requires B, which is not set; not ${C}'],
  ])('in %j stops the start', (text, line) => {
    const { env, lines } = gatherIn({ '.env': text })
    expect(env.problems).toMatchObject([{ code: 'env-reference-required', severity: 'error' }])
    expect(lines).toEqual([`shop: .env:1: ${line}`].map((start) => expect.stringContaining(start)))
  })

  it('does not count in a value that is shadowed', () => {
    expect(gatherIn({ '.env': 'A=${B:?why}' }, { launch: { A: 'shell' } }).lines).toEqual([])
  })

  it('is not reported while a declared default may meet it', () => {
    expect(inspected(gatherIn({ '.env': 'A=${B:?why}' }).env).problems).toEqual([])
  })
})

describe('a value that is still encrypted', () => {
  const files = { '.env': 'A="encrypted:BEQv7nR2"' }

  it('warns, and is not shown', () => {
    const { env, lines } = gatherIn(files)
    expect(env.problems).toMatchObject([{ code: 'env-encrypted', position: { line: 1 } }])
    expect(lines.join()).not.toContain('BEQv7nR2')
  })

  it('warns unless the launch environment has decrypted it', () => {
    expect(codesOf(gatherIn(files, { launch: { A: 'plain' } }).env)).toEqual([])
    expect(codesOf(gatherIn(files, { launch: { A: 'encrypted:BE' } }).env)).toEqual([
      'env-encrypted',
    ])
  })

  it('warns in the one-file form too', () => {
    const lines = []
    process.env.B = 'plain'
    loadEnv('shop', scratch({ '.env': 'A=encrypted:BE\nB=encrypted:BE' }), (line) =>
      lines.push(line),
    )
    expect(lines).toEqual([expect.stringMatching(/\.env:1: warning: A is still encrypted/)])
  })
})

it('warns that NODE_USE_ENV_PROXY comes too late in a file', () => {
  expect(codesOf(gatherIn({ '.env': 'NODE_USE_ENV_PROXY=1' }).env)).toEqual(['env-too-late'])
  expect(codesOf(gatherIn({ '.env': 'NODE_COMPILE_CACHE=x' }).env)).toEqual(['env-too-late'])
})

describe("a parent folder's .env", () => {
  const files = { '.env': 'A=1', 'app/.env.local': 'B=1', 'app/cordis.yml': '[]' }

  it('that is passed over is named by an inspection, and not by a running app', () => {
    const { env, dir } = gatherIn(files, { cwd: 'app' })
    expect(linesOf(inspected(env).problems, dir)).toEqual([
      expect.stringContaining(
        '.env: warning: this file is not read, because app/.env.local is nearer',
      ),
    ])
    expect(inspected({ ...env, searchEnd: undefined }).problems).toEqual([])
  })

  it('is not passed over if it is linked to, or is a folder', () => {
    const { again, dir } = gatherIn({ ...files, '.env.local/bin/python': '' }, { cwd: 'app' })
    symlinkSync('../.env', join(dir, 'app/.env'))
    expect(inspected(again()).problems).toEqual([])
  })

  it.each([
    ['check', true],
    ['explain', true],
    ['run', false],
  ])('is named by %s: %s', async (command, isNamed) => {
    const cwd = join(scratch({ '.git/HEAD': '', ...files }), 'app')
    const { status, stderr } = await runBin('cordis-boot', [command], { cwd })
    expect({ status, isNamed: stderr.includes('is not read') }).toEqual({ status: 0, isNamed })
  })
})

describe('Kubernetes service links', () => {
  const linksOf = (service) => ({
    [`${service}_PORT`]: 'tcp://10.0.0.7:80',
    [`${service}_SERVICE_HOST`]: '10.0.0.7',
    [`${service}_SERVICE_PORT`]: '80',
    [`${service}_SERVICE_PORT_HTTP`]: '80',
    [`${service}_PORT_80_TCP`]: 'tcp://10.0.0.7:80',
    [`${service}_PORT_80_TCP_PROTO`]: 'tcp',
    [`${service}_PORT_80_TCP_PORT`]: '80',
    [`${service}_PORT_80_TCP_ADDR`]: '10.0.0.7',
  })
  const declaring = (port) => defineEnv({ prefix: 'SHOP_', variables: { SHOP_PORT: port } })
  const declarations = declaring(field.integer({ default: 8080 }))

  it('share one line, and hide no other name', () => {
    const services = ['SHOP', 'SHOP_DB', 'SHOP_CACHE', 'KUBERNETES']
    const launch = Object.assign({}, ...services.map(linksOf), { SHOP_PROT: '1' })
    const { env, lines } = gatherIn({}, { declarations, launch })
    expect(codesOf(env)).toEqual(['env-service-links', 'env-undeclared'])
    expect(lines[0]).toMatch(
      /set SHOP_PORT \(not valid, so it is ignored\), SHOP_SERVICE_HOST, .* and 16 more; set "enableServiceLinks: false"/,
    )
    expect(env.declared.values).toEqual({ SHOP_PORT: 8080 })
    expect(codesOf(declarations.parse(launch))).toEqual(codesOf(env))
  })

  it('do not give a required variable its value', () => {
    const { env } = gatherIn(
      {},
      { declarations: declaring(field.integer()), launch: linksOf('SHOP') },
    )
    expect(env.problems).toMatchObject([
      { code: 'env-missing', severity: 'error' },
      { code: 'env-service-links', severity: 'warning' },
    ])
  })

  it('give way to the value of a file', () => {
    const { env } = gatherIn(
      { '.env': 'SHOP_PORT=3000' },
      { declarations, launch: linksOf('SHOP') },
    )
    expect(env.values.SHOP_PORT).toBe('3000')
    expect(env.problems).toMatchObject([{ code: 'env-service-links', severity: 'warning' }])
  })

  it('are not any name of that form', () => {
    const launch = { SHOP_PORT: 'eighty', SHOP_SERVICE_HOST: 'shop.test' }
    expect(codesOf(gatherIn({}, { declarations, launch }).env)).toEqual([
      'env-invalid',
      'env-undeclared',
    ])
  })
})

it('refuses options that were not awaited', () => {
  expect(() => loadEnv('shop', Promise.resolve({}))).toThrow('put await before it')
})

it.each([
  [{}, /^set it in \.env or in the environment$/],
  [{ projectEnv: false }, /^set it in \S+home.\.config.shop.\.env or in the environment$/],
  [{ launch: { CORDIS_SNAPSHOT: 'replay' } }, /^set it in the environment$/],
])('with %j, names only places that are read for a missing variable', (options, hint) => {
  const declarations = defineEnv({ variables: { NAME: field.text() } })
  expect(gatherIn({}, { declarations, ...options }).env.problems[0].hint).toMatch(hint)
})
