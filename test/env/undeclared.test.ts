import { describe, expect, it } from 'vitest'
import { defineEnv, field } from '../../src/env/index.ts'
import { codesOf, gatherIn } from './support.ts'

describe('an undeclared name', () => {
  const variables = {
    SHOP_DRY_RUN: field.flag({ default: false }),
    SHOP_PORT: field.integer({ default: 80 }),
  }
  const options = { declarations: defineEnv({ prefix: 'SHOP_', variables }) }

  it.each([
    ['SHOP_DRYRUN=1', 'did you mean "SHOP_DRY_RUN"?'],
    ['SHOP_SORT=asc', 'did you mean "SHOP_PORT"?'],
    ['shop_port=81', 'did you mean "SHOP_PORT"?'],
    ['CORDIS_NODE=a', 'did you mean "CORDIS_MODE"?'],
    ['SHOP_COLOUR=red', undefined],
  ])('in %j only warns', (text, hint) => {
    expect(gatherIn({ '.env': text }, options).env.problems).toMatchObject([
      { code: 'env-undeclared', severity: 'warning', hint },
    ])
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
    const alone = { SHOP_DB_SERVICE_HOST: 'db.test' }
    expect(codesOf(gatherIn({}, { declarations, launch: alone }).env)).toEqual(['env-undeclared'])
  })
})
