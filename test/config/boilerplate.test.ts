import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { readOutline } from '../../src/config/outline.ts'
import { bootApp, project } from '../support/app.ts'

const boilerplate = (config) => `- name: '@cordisjs/plugin-cli'
- { id: app, name: '@cordisjs/plugin-cli-cordis', config: ${config} }\n`
const entriesOf = (config) => {
  const dir = project({ 'cordis.yml': config, 'app.yml': '- name: ./a.mjs' })
  return readOutline({ config: join(dir, 'cordis.yml') }).entries.map(({ options }) => options)
}

it('puts the app in the place of plugin-cli-cordis', () => {
  expect(entriesOf(boilerplate('{ path: app.yml }'))).toMatchObject([
    { id: 'app', name: 'cordis:include' },
    { name: './a.mjs' },
  ])
})

it('keeps other commands for a command line that has arguments', () => {
  expect(entriesOf(`${boilerplate('{ path: app.yml }')}- name: ./greet.mjs`).slice(2)).toEqual([
    { name: '@cordisjs/plugin-cli', disabled: { __jsExpr: 'process.argv.length <= 2' } },
    { name: './greet.mjs', mayWait: true },
  ])
})

it('starts the prelude first, and names a fault in it at its line', async () => {
  const started = []
  const builtins = {
    // Far more turns than an include that did not wait would need to start the app.
    slow: async () => {
      for (let turn = 0; turn < 200; turn++) await nextTurn()
      started.push('slow')
    },
    bad: () => Promise.reject('cold'),
    app: () => void started.push('app'),
  }
  const prelude = '[{ name: cordis:slow },\n    { name: cordis:bad }]'
  const files = {
    'cordis.yml': boilerplate(`{ path: app.yml, prelude: ${prelude} }`),
    'app.yml': '- name: cordis:app',
  }
  const { lines } = await bootApp(files, { builtins })
  expect(started).toEqual(['slow', 'app'])
  expect(lines).toEqual(['shop: cordis.yml:3:5: cordis:bad failed to start: cold'])
})

it("mounts the include and the group of DeepSeek's fork as our own", async () => {
  const { codes } = await bootApp({
    'cordis.yml': "- { name: '@deepseek-ai/cordis-plugin-include', config: { path: app.yml } }",
    'app.yml': "- { name: '@deepseek-ai/cordis-plugin-group', config: [{ name: ./gone.mjs }] }",
  })
  expect(codes).toEqual(['module-missing'])
})
