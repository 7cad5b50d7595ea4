import { describe, expect, it } from 'vitest'
import { readNoFile } from '../../src/env/layers/file-layers.ts'
import { gatherIn, linesOf } from './support.ts'

describe('a mode', () => {
  const CONFIG = { 'cordis.yml': '[]' }
  const linesFor = (mode, files, options) =>
    gatherIn({ ...CONFIG, ...files }, { mode, ...options }).lines

  it.each([
    ['prod', 'prod.env', 'name it .env.prod'],
    ['prod', '.env-prod', 'name it .env.prod'],
    ['prod', '.env.prod.txt', 'name it .env.prod'],
    ['prod', '.env.local.prod', 'name it .env.prod'],
    ['production', '.env.prod', 'name it .env.production, or did you mean the mode "prod"?'],
    ['prod', '.env.production', 'name it .env.prod, or did you mean the mode "production"?'],
    ['stage', '.env.staging', 'name it .env.stage, or did you mean the mode "staging"?'],
    ['qa', 'QA.env', 'name it .env.qa'],
    ['prod', 'cordis.prod.yml', 'name it cordis.prod.patch.yml'],
    ['prod', 'cordis.patch.prod.json', 'name it cordis.prod.patch.yml'],
    ['prod', 'cordis.prod.patch', 'name it cordis.prod.patch.yml'],
    ['prod', 'prod.patch.yaml', 'name it cordis.prod.patch.yml'],
    ['eu-west', 'cordis.eu_west.patch.yml', 'name it cordis.eu-west.patch.yml'],
  ])('%s stops beside %s', (mode, file, hint) => {
    expect(linesFor(mode, { [file]: '' })).toEqual([
      `shop: ${file}: this file is not read in the mode "${mode}"; ${hint}`,
    ])
  })

  it.each([
    ['eu1', '.env.eu2'],
    ['eu1', '.env.eu10'],
    ['eu', 'cordis.eu2.patch.yml'],
    ['prod', '.env.prod2'],
    ['test', '.env.testnet'],
    ['stagign', '.env.staging.local'],
  ])('%s only warns beside %s', (mode, file) => {
    expect(linesFor(mode, { [file]: '' })).toEqual([
      expect.stringMatching(/: warning: this file is not read.*did you mean the mode/),
    ])
  })

  it('stops for a misnamed patch, though its .env file is there', () => {
    expect(linesFor('prod', { '.env.prod': '', 'cordis.prod.yml': '' })).toHaveLength(1)
  })

  it.each([
    ['prod', []],
    ['prod', ['.env.prod.example', '.env.test', 'docker-compose.prod.yml', 'prod.yml']],
    ['prod', ['other.prod.patch.yml', 'cordis.prod.md', 'prod.env/x', 'cordis.env.mjs']],
    ['prod', ['.env.prod.local', '.env.production']],
    ['prod', ['cordis.prod.patch.json', 'cordis.prod.yml']],
    ['eu1', ['.env.eu1', 'cordis.eu2.patch.yml']],
    ['prod', ['prod.patch']],
    ['local', ['.env.example']],
  ])('%s starts beside %j', (mode, names) => {
    expect(linesFor(mode, Object.fromEntries(names.map((name) => [name, ''])))).toEqual([])
  })

  it('starts if the file is read in another way, or would not be under any name', () => {
    const include = "- { name: 'cordis:include', config: { path: ./cordis.prod.yml } }"
    expect(linesFor('prod', { 'cordis.prod.yml': '[]', 'cordis.yml': include })).toEqual([])
    const patched = { lastPatches: ['cordis.prod.yml'] }
    expect(linesFor('prod', { 'cordis.prod.yml': '[]' }, patched)).toEqual([])
    expect(linesFor('prod', { 'prod.env': '' }, { readFile: readNoFile })).toEqual([])
    expect(linesFor('prod', { 'prod.env': '' }, { projectEnv: false })).toEqual([])
  })

  it('stops in a folder with no config', () => {
    const { env, dir } = gatherIn({ 'cordis.prod.yml': '' }, { mode: 'prod' })
    expect(linesOf(env.problems, dir)).toEqual([expect.stringContaining('cordis.prod.yml: this')])
  })
})

it('finds no misnamed mode beside a config whose folder is gone', () => {
  expect(gatherIn({}, { mode: 'prod', config: '/no/such/cordis.yml' }).lines).toEqual([])
})
