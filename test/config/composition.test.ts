// A tree is composed once, and that is what is mounted. These are the times when it must not be.

import { expect, it, vi } from 'vitest'
import { bootApp, project } from '../support/app.ts'
import { writeFiles } from '../support/scratch.ts'

const note = (config) => `- { name: cordis:note, config: ${config} }\n`
const include = (more = '', path = 'more.yml') =>
  `- { id: more, name: cordis:include, config: { path: ${path} }, ${more} }\n`
const BY_EXPRESSION = include('', `!!js "'more.yml'"`)

async function bootNotes(dir, { builtins = {}, ...options } = {}) {
  const seen = []
  const all = { note: (_, config) => void seen.push(config), ...builtins }
  return { seen, ...(await bootApp(dir, { builtins: all, ...options })) }
}

it('mounts what it has checked, though the files change meanwhile', async () => {
  const dir = project({ 'cordis.yml': note('a') + include(), 'more.yml': note('b') })
  const prepare = () => writeFiles(dir, { 'cordis.yml': '- [', 'more.yml': '- [' })
  expect(await bootNotes(dir, { prepare })).toMatchObject({ seen: ['a', 'b'], lines: [] })
})

it.each([
  ['missing', {}],
  ['old', { 'more.yml': note('old') }],
])('reads the %s file of an include once the service that writes it is up', async (_, files) => {
  const config = `${include('inject: [writer]')}- name: cordis:writer`
  const dir = project({ 'cordis.yml': config, ...files })
  const writer = (ctx) => {
    writeFiles(dir, { 'more.yml': note('new') })
    ctx.provide('writer', {})
  }
  const booted = await bootNotes(dir, { builtins: { writer } })
  expect(booted).toMatchObject({ seen: ['new'], lines: [], warnings: [] })
})

it('reads the file of an include that is switched on again', async () => {
  const { ctx, dir, seen } = await bootNotes({ 'cordis.yml': include(), 'more.yml': note('old') })
  await ctx.loader.update('root:more', { disabled: true })
  writeFiles(dir, { 'more.yml': note('new') })
  await ctx.loader.update('root:more', { disabled: false })
  await vi.waitFor(() => expect(seen).toEqual(['old', 'new']))
})

it.each([include(), include('optional: true'), BY_EXPRESSION])(
  'warns once of a value in the file of %j',
  async (config) => {
    const files = { 'cordis.yml': config, 'more.yml': note('"${{ env.A }}/b"') }
    const { warnings, ctx } = await bootNotes(files)
    await ctx.loader.resolve('root:more').subtree.refresh()
    expect(warnings).toEqual([expect.stringMatching(/more.yml:1:32: warning: .*process.env.A$/)])
  },
)

it('says nothing of a file that an expression switches off', async () => {
  const files = { 'cordis.yml': include('disabled: !!js true'), 'more.yml': note('{ port:81 }') }
  expect(await bootNotes(files, { strict: true })).toMatchObject({ lines: [], warnings: [] })
})

it('starts nothing from a file that an expression names and that has a fault', async () => {
  const files = { 'cordis.yml': BY_EXPRESSION, 'more.yml': note('a') + note('{ port:81 }') }
  expect(await bootNotes(files)).toMatchObject({ codes: ['config-misread'], seen: [] })
})

it('lints an edit as it does the first text', async () => {
  const { ctx, dir, seen, warnings } = await bootNotes({ 'cordis.yml': note('a') })
  for (const config of ['1234567890123456789', '"${{ env.A }}/b"']) {
    writeFiles(dir, { 'cordis.yml': note(config) })
    await ctx.loader.resolve('root').subtree.refresh()
  }
  await vi.waitFor(() => expect(seen).toEqual(['a', '${{ env.A }}/b']))
  expect(warnings).toEqual([expect.stringContaining('rounded'), expect.stringContaining('warning')])
})

it.each([
  ['Promise.resolve(false)', 'a promise'],
  ['"() => false"', 'a function'],
  [`"'false'"`, 'the text "false"'],
])("judges %s for `disabled` in an include's own patches", async (code, text) => {
  const config = include('', `more.yml, patches: [{ id: a, disabled: !!js ${code} }]`)
  const files = { 'cordis.yml': config, 'more.yml': '- { id: a, name: cordis:note }' }
  const { lines, warnings } = await bootNotes(files)
  expect([...lines, ...warnings]).toEqual([expect.stringContaining(`gives ${text}`)])
})

it('gives up on a file of faults that is included thousands of times', async () => {
  const config = '- { name: cordis:include, config: { path: more.yml } }\n'.repeat(5000)
  const { lines } = await bootNotes({ 'cordis.yml': config, 'more.yml': '-\n'.repeat(10_000) })
  expect(lines).toHaveLength(5)
})
