// The gate that every change to a user's config goes through.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
import { readOutline } from '../../src/config/outline.ts'
import { saveChange } from '../../src/edit/gate.ts'
import { otherSources } from '../../src/edit/write/sources.ts'
import * as userFile from '../../src/system/user-file.ts'
import { scratch } from '../support/scratch.ts'

const CONFIG = '- { id: a, name: ./a.js }\n- { id: g, name: cordis:group, config: [] }\n'
const withId = ({ outline }, id) => outline.entries.find(({ options }) => options.id === id)

function app(files = {}, source = {}) {
  const dir = scratch({ 'cordis.yml': CONFIG, ...files })
  const config = join(dir, 'cordis.yml')
  return {
    config,
    read: (file = 'cordis.yml') => readFileSync(join(dir, file), 'utf8'),
    change: (plan, check) => saveChange({ config, ...source }, plan, check),
  }
}

it("takes a removed entry's patches out of the file of every mode", async () => {
  const { change, read } = app({
    'cordis.prod.patch.yml':
      '- { id: g, insert: [{ id: b, name: ./b.js }] }\n- { id: a, config: 1 }\n- { id: b, config: 1 }\n',
    'others.prod.patch.yml': '- { id: nobody }',
    'cordis.eu.test.patch.json': '[{ "id": "g", "disabled": true }]',
  })
  await change((draft) => draft.remove(withId(draft, 'g')))
  expect([read('cordis.prod.patch.yml'), read('cordis.eu.test.patch.json')]).toEqual([
    '- { id: a, config: 1 }\n',
    '[]',
  ])
})

/** The entries that would run in the mode "prod" after each write, and the problems of the files. */
async function statesWhileWriting(files, plan) {
  const { change, config } = app(files)
  const { replaceUserFile } = userFile
  const states = []
  const spy = vi.spyOn(userFile, 'replaceUserFile').mockImplementation((file, text) => {
    replaceUserFile(file, text)
    const { entries, problems } = readOutline({ config, mode: 'prod' })
    const running = entries.filter(({ enabled }) => enabled).map(({ options }) => options.id)
    states.push([...running, ...problems.map(({ code }) => code)].join(' '))
  })
  await change(plan)
  spy.mockRestore()
  return states
}

it('never runs a removed entry without its patches, wherever a kill comes', async () => {
  const files = { 'cordis.prod.patch.yml': '- { id: a, disabled: true }' }
  const remove = (draft) => draft.remove(withId(draft, 'a'))
  expect(await statesWhileWriting(files, remove)).toEqual(['g', 'g', 'g'])
})

it('writes a moved entry to its new file before it leaves the old one', async () => {
  const files = {
    'cordis.yml': `${CONFIG}- { id: in, name: cordis:include, config: { path: in.yml } }`,
    'in.yml': '[]',
  }
  const move = (draft) => draft.move(withId(draft, 'a'), () => [withId(draft, 'in')])
  expect(await statesWhileWriting(files, move)).toEqual(['a g in', 'a g in a', 'g in a'])
})

it('refuses a change that would stop another mode', async () => {
  const { change, read } = app({ 'cordis.prod.patch.yml': '- insert: [{ id: b, name: ./b.js }]' })
  await expect(change((draft) => draft.insert({ id: 'b', name: './c.js' }))).rejects.toMatchObject({
    message: 'the app would not start with that in the mode "prod"',
    problems: [{ code: 'entry-id-duplicate' }],
  })
  expect(read()).toBe(CONFIG)
})

it('allows a change beside an old error, and one that brings a hidden error to light', async () => {
  const { change, read } = app(
    { 'cordis.yml': `${CONFIG}- { id: bad }\n` },
    { patches: [{ id: 'nobody', config: 1 }] },
  )
  await change((draft) => draft.remove(withId(draft, 'g')))
  await change((draft) => draft.remove(withId(draft, 'bad')))
  expect(read()).toBe('- { id: a, name: ./a.js }\n')
})

it('knows no mode of a config whose folder is missing', () => {
  expect(otherSources({ config: join(scratch(), 'gone/cordis.yml') })).toEqual([])
})

it("obeys the caller's check, and plans again if someone writes meanwhile", async () => {
  const { change, read, config } = app()
  const plan = (draft) => draft.remove(withId(draft, 'g'))
  await expect(change(plan, () => Promise.reject(new Error('no')))).rejects.toThrow('no')
  const theirs = [`# theirs\n${CONFIG}`]
  await change(plan, () => {
    if (theirs.length > 0) writeFileSync(config, theirs.pop())
  })
  expect(read()).toBe('# theirs\n- { id: a, name: ./a.js }\n')
})

it("moves the patches of a project's last bundle into their entries", async () => {
  const bundle = (patches) => ({
    'cordis.yml': `${CONFIG}- { bundle: ./kit, patches: [${patches}] }\n`,
    'kit/cordis.patch.yml': '- { id: a, merge: { n: 1 } }',
  })
  const remove = (draft) => draft.removeBundle('./kit', [])
  const { change, read } = app(
    bundle('{ id: a, merge: { n: 2, m: null }, disabled: true }, { id: g, insert: [{ name: b }] }'),
  )
  await change(remove)
  expect(read()).toBe(
    CONFIG.replace('.js', '.js, disabled: true, config: { n: 2 }').replace('[]', '[{ name: b }]'),
  )
  await expect(app(bundle('{ id: a, use: b }')).change(remove)).rejects.toThrow(
    'can keep the patch',
  )
})

it('writes nothing to enable a bundle that is enabled', async () => {
  const { change } = app({ 'cordis.yml': '- bundle: ./kit', 'kit/cordis.patch.yml': '' })
  const enable = (draft) => draft.setBundleDisabled(draft.bundleItem('./kit'), false)
  expect((await change(enable)).written).toEqual([])
})
