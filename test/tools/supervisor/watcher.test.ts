import { execFileSync } from 'node:child_process'
import { statSync, writeFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { inputsOf } from '../../../src/diagnose/inputs.ts'
import { stampOf } from '../../../src/system/state.ts'
import { Watcher } from '../../../src/tools/supervisor/watcher.ts'
import { eventually, project } from './support.ts'

/** It does not poll, so the test asks for the changes. */
function idleWatcher() {
  const watcher = new Watcher(() => {})
  watcher.close()
  return watcher
}

it('counts a module as changed by its text, or by an edit before it was known', async () => {
  const app = project({ 'same.mjs': '1', 'edited.mjs': '1', 'generated.mjs': '1' })
  const watcher = idleWatcher()
  // A file's times are coarser than the clock.
  const changedAt = (name) => statSync(app.path(name)).ctimeMs
  await eventually(() => expect(Date.now()).toBeGreaterThan(changedAt('generated.mjs')))
  watcher.reset()
  watcher.addDependencies([app.path('generated.mjs')])
  watcher.reset()
  const resetAt = Date.now()
  await eventually(() => {
    app.write({ 'edited.mjs': '2', 'generated.mjs': '1' })
    expect(changedAt('edited.mjs')).toBeGreaterThan(resetAt + 1)
  })
  watcher.addDependencies(['same.mjs', 'edited.mjs', 'generated.mjs'].map(app.path))
  watcher.add([app.path('new.yml')])
  app.write({ 'same.mjs': '1', 'new.yml': '' })
  expect(watcher.changed()).toEqual(['edited.mjs', 'new.yml'].map(app.path))
})

it("ignores an edit that the app has saved, unless it was made on top of another's", () => {
  const app = project({ 'a.yml': '[]', 'b.yml': '[]' })
  const files = [app.path('a.yml'), app.path('b.yml')]
  const watcher = idleWatcher()
  watcher.add(files)
  app.write({ 'b.yml': '[] # edited' })
  for (const file of files) {
    const from = stampOf(file)
    writeFileSync(file, '[] # by the app')
    watcher.ignore({ file, from, to: stampOf(file) })
  }
  expect(watcher.changed()).toEqual([files[1]])
})

it("does not read a secret's named pipe, and tolerates a bad path", () => {
  const { path } = project()
  execFileSync('mkfifo', [path('pipe')])
  const watcher = idleWatcher()
  watcher.addDependencies([path('pipe'), path('x'.repeat(300))])
  expect(watcher.changed()).toEqual([])
})

it('watches where a missing package or file may turn up', () => {
  const position = { file: '/shop/cordis.yml' }
  const cause = Object.assign(new Error('gone'), { code: 'ENOENT', path: '/shop/key.pem' })
  expect(
    inputsOf([
      { code: 'package-missing', entry: '@acme/db/pool', position },
      { code: 'package-missing', entry: 'late', position },
      { code: 'start-failed', cause },
    ]),
  ).toEqual(
    expect.arrayContaining([
      '/shop/node_modules/@acme/db/package.json',
      '/node_modules/late/index.js',
      '/shop/key.pem',
    ]),
  )
})
