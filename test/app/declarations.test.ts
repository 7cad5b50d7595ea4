import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { createApp } from '../../src/app/app.ts'
import { importDeclarations } from '../../src/app/declarations.ts'
import { describeDeclarations } from '../../src/env/declarations/describe.ts'
import { defineEnv } from '../../src/env/index.ts'
import { gatherIn } from '../env/support.ts'
import { install, scratch, writeFiles } from '../support/scratch.ts'

const source = (variables) => `import { defineEnv, field } from 'cordis-boot/env'
export default defineEnv({ variables: { ${variables} } })`
const project = (files) =>
  install(scratch({ 'package.json': '{"type":"module"}', ...files }), 'cordis-boot')
const attemptIn = (cwd) => importDeclarations(createApp({ name: 'shop', cwd }))
const importIn = async (dir) => (await attemptIn(dir)).declarations
const failureIn = async (dir) => (await attemptIn(dir)).problem

describe('importDeclarations', () => {
  it.each(['mjs', 'js'])(
    'takes a .%s file that uses another copy of the package',
    async (extension) => {
      const declarations = await importIn(
        project({ [`cordis.env.${extension}`]: source('PORT: field.integer({ default: 80 })') }),
      )
      expect(gatherIn({}, { declarations }).env.declared.values).toEqual({ PORT: 80 })
    },
  )

  it('takes what a version without our code has declared', async () => {
    const text = source('PORT: field.integer({ default: 80 })')
      .replace('defineEnv({', '{ ...defineEnv({')
      .concat(', apply: undefined }')
    const declarations = await importIn(project({ 'cordis.env.mjs': text }))
    expect(gatherIn({}, { declarations }).env.declared.values).toEqual({ PORT: 80 })
  })

  it('lets no disabled bundle stop the start', async () => {
    const cwd = project({
      'cordis.yml': '[{ bundle: ./a, disabled: true }, { bundle: ./b, disabled: true }]',
      'a/cordis.env.mjs': source('PIN: field.integer(), ROOM: field.text()'),
      'b/cordis.env.mjs': 'throw new Error("cold")',
    })
    const { env } = gatherIn({ '.env': 'PIN=x' }, { declarations: await importIn(cwd) })
    expect(env.problems).toMatchObject([{ variable: 'PIN', severity: 'warning' }])
  })

  it("keeps the config's prefix beside the bin's", async () => {
    const cwd = project({ 'cordis.env.mjs': source('').replace('({', "({ prefix: 'THEIRS_',") })
    const app = createApp({ name: 'shop', cwd, declarations: defineEnv({ prefix: 'OURS_' }) })
    const { declarations } = await importDeclarations(app)
    const { env } = gatherIn({ '.env': 'THEIRS_A=1\nOURS_A=1\nA=1' }, { declarations })
    expect(env.problems.map(({ variable }) => variable)).toEqual(['THEIRS_A', 'OURS_A'])
  })

  it('gives undefined when there is none', async () => {
    expect(await importIn(scratch())).toBeUndefined()
    expect(await importIn(join(scratch(), 'x'.repeat(300)))).toBeUndefined()
  })

  it('sees a file that was replaced', async () => {
    const dir = project({ 'cordis.env.mjs': source('A: field.text()') })
    await importIn(dir)
    writeFiles(dir, { 'cordis.env.mjs': source('NEW: field.text()') })
    expect(describeDeclarations(await importIn(dir)).variables).toMatchObject([
      { name: 'NEW', type: 'text', required: true, secret: false },
    ])
  })

  it.each([
    [
      source('A: field.integer({ default: 0.5 })'),
      {
        message: expect.stringMatching(/the default must be a whole number$/),
        position: { line: 2 },
      },
    ],
    [
      source('A: field.integer(8080)'),
      { message: expect.stringContaining('as an object'), position: { line: 2 } },
    ],
    [
      source('A: field.string()'),
      { message: expect.stringContaining('field.string is not'), position: { line: 2 } },
    ],
    ['\n\nexport default }', { code: 'env-declarations-failed', position: { line: 3 } }],
    ['export const env = 1', { code: 'env-declarations-invalid' }],
  ])('locates the error in %j', async (text, problem) => {
    const dir = project({ 'cordis.env.mjs': text })
    const failure = await failureIn(dir)
    expect(failure).toMatchObject(problem)
    expect(failure.position.file).toBe(join(dir, 'cordis.env.mjs'))
  })

  it('reports a dangling link', async () => {
    const dir = scratch()
    symlinkSync('nowhere', join(dir, 'cordis.env.js'))
    expect((await failureIn(dir)).message).toContain('ENOENT')
  })

  it('says what to do about TypeScript that Node cannot load', async () => {
    expect((await failureIn(project({ 'cordis.env.ts': 'enum Level { Info }' }))).hint).toContain(
      '--import tsx',
    )
  })

  it('says what to do about module syntax in a CommonJS package', async () => {
    const dir = project({ 'package.json': '{"type":"commonjs"}', 'cordis.env.js': source('') })
    expect((await failureIn(dir)).hint).toContain('"type": "module"')
  })

  it('says what to do when the package is not installed', async () => {
    expect((await failureIn(scratch({ 'cordis.env.mjs': source('') }))).hint).toContain(
      'npm install cordis-boot',
    )
  })
})
