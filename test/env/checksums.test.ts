import { readdirSync, readFileSync, renameSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { storeChecksums } from '../../src/env/checksums.ts'
import { defineEnv } from '../../src/env/index.ts'
import { writeFiles } from '../support/scratch.ts'
import { codesOf, gatherIn } from './support.ts'

const declarations = defineEnv({
  checksums: { default: ['cordis.yml'], 'db-schema': ['db/*.sql'] },
})
const project = (more = {}) =>
  gatherIn({ 'cordis.yml': '[]', 'db/1.sql': 'a', 'db/2.sql': 'b', ...more }, { declarations })
const changed = ({ values }) => ({
  default: values.CORDIS_CHECKSUM_CHANGED,
  dbSchema: values.CORDIS_CHECKSUM_DB_SCHEMA_CHANGED,
})

describe('a checksum', () => {
  it('counts as changed until it is stored', () => {
    const { env, again } = project()
    expect(changed(again())).toEqual({ default: 'true', dbSchema: 'true' })
    storeChecksums(env)
    expect(changed(again())).toEqual({ default: 'false', dbSchema: 'false' })
    expect(JSON.parse(readFileSync(join(env.stateDir, 'checksums.json'), 'utf8'))).toEqual({
      version: 1,
      checksums: {
        default: env.values.CORDIS_CHECKSUM,
        'db-schema': env.values.CORDIS_CHECKSUM_DB_SCHEMA,
      },
    })
  })

  it.each([
    ['an edit', (dir) => writeFiles(dir, { 'db/1.sql': 'c' })],
    ['a new empty file', (dir) => writeFiles(dir, { 'db/3.sql': '' })],
    [
      'text that moves between files',
      (dir) => writeFiles(dir, { 'db/1.sql': 'ab', 'db/2.sql': '' }),
    ],
    ['a rename', (dir) => renameSync(join(dir, 'db/2.sql'), join(dir, 'db/3.sql'))],
  ])('changes with %s', (_, change) => {
    const { dir, env, again } = project()
    storeChecksums(env)
    change(dir)
    expect(changed(again())).toEqual({ default: 'false', dbSchema: 'true' })
  })

  it('is the same in another folder, and a file may refer to it', () => {
    const { env, lines } = project({ '.env': 'TAG=${CORDIS_CHECKSUM}' })
    expect(env.values.TAG).toBe(project().env.values.CORDIS_CHECKSUM)
    expect(lines).toEqual([])
  })

  it('is stored for each mode', () => {
    const { env, again } = project()
    storeChecksums(env)
    expect(changed(again({ mode: 'prod' }))).toEqual({ default: 'true', dbSchema: 'true' })
  })

  it.each([() => '{', (text) => text.replace('"version": 1', '"version": 2')])(
    'counts as changed if the stored file is not understood',
    (damage) => {
      const { env, again } = project()
      storeChecksums(env)
      writeFiles(env.stateDir, {
        'checksums.json': damage(readFileSync(join(env.stateDir, 'checksums.json'), 'utf8')),
      })
      expect(changed(again())).toEqual({ default: 'true', dbSchema: 'true' })
    },
  )

  it('warns when its globs match nothing', () => {
    expect(codesOf(gatherIn({ 'cordis.yml': '' }, { declarations }).env)).toEqual([
      'env-checksum-empty',
    ])
  })

  it('is fatal when a file cannot be read', () => {
    const { dir, again } = project()
    truncateSync(join(dir, 'db/1.sql'), 2 ** 31)
    expect(again().problems).toMatchObject([{ code: 'env-checksum-failed', severity: 'error' }])
  })

  it('warns when it cannot be stored', () => {
    expect(storeChecksums(project({ home: 'a file' }).env)).toMatchObject([
      { code: 'env-checksum-not-stored', severity: 'warning' },
    ])
  })

  it('writes nothing when none is declared', () => {
    const { dir, env } = gatherIn({})
    storeChecksums(env)
    expect(readdirSync(dir)).toEqual(['.git'])
  })
})
