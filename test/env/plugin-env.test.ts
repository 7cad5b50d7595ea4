import { describe, expect, it, vi } from 'vitest'
import { loadEnv } from '../../src/index.ts'
import { bootApp, project } from '../support/app.ts'
import { install } from '../support/scratch.ts'
import { gatherIn } from './support.ts'

describe('with @cordisjs/plugin-env', () => {
  const FILES = {
    'cordis.yml': "- name: '@cordisjs/plugin-env'",
    '.env': 'A=general',
    '.env.development': 'A=development',
    '.env.production': 'A=production',
    '.env.eu': 'A=eu',
  }

  it.each([
    [{}, 'development'],
    [{ launch: { NODE_ENV: 'production' } }, 'production'],
    [{ launch: { NODE_ENV: 'test' } }, 'general'],
    [{ launch: { NODE_ENV: 'production' }, mode: 'eu' }, 'eu'],
    [{ launch: { NODE_ENV: 'production' }, mode: 'prod' }, 'production'],
  ])('NODE_ENV chooses files too: %j', (options, A) => {
    const { env, lines } = gatherIn(FILES, options)
    expect({ A: env.values.A, lines }).toEqual({ A, lines: [] })
  })

  it('$NAME is a reference', () => {
    const files = { 'cordis.yml': FILES['cordis.yml'], '.env': 'HOST=db\nA=pg://$HOST/\\$X' }
    expect(gatherIn(files).env).toMatchObject({ values: { A: 'pg://db/$X' }, problems: [] })
  })

  it.each([
    '[]',
    "# - name: '@cordisjs/plugin-env'\n[]",
    `${FILES['cordis.yml']}\n  disabled: true`,
  ])('not mounted, NODE_ENV chooses nothing: %j', (config) => {
    expect(gatherIn({ ...FILES, 'cordis.yml': config }).env.values.A).toBe('general')
  })
})

it("takes back what the one-file form loaded, so that plugin-env's own order holds", async () => {
  const dir = install(
    project({
      'cordis.yml': "- name: '@cordisjs/plugin-env'",
      '.env': 'OWN_A=general',
      '.env.eu': 'OWN_A=eu',
    }),
    '@cordisjs/plugin-env',
  )
  vi.stubEnv('NODE_ENV', 'eu')
  vi.stubEnv('OWN_A', undefined)
  loadEnv('shop', dir)
  await bootApp(dir)
  expect(process.env.OWN_A).toBe('eu')
})
