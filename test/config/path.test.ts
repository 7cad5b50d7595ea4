import { resolve } from 'node:path'
import { expect, it } from 'vitest'
import { pathToResolve } from '../../src/app/app.ts'
import { resolveConfigPath } from '../../src/index.ts'

it.each([
  ['cordis.yml', undefined, 'cordis.yml'],
  ['cordis.yml', 'record', 'cordis.yml'],
  ['cordis.yml', 'Replay', 'cordis.yml'],
  ['cordis.yml', 'replay', 'cordis.snapshot.yml'],
  ['../a/cordis.yaml', 'replay', '../a/cordis.snapshot.yml'],
  ['shop.cordis.yml', 'replay', 'shop.cordis.snapshot.yml'],
  ['cordis.yml/app.yml', 'replay', 'cordis.yml/app.yml'],
  ['cordis.snapshot.yml', 'replay', 'cordis.snapshot.yml'],
  ['cordis.json', 'replay', 'cordis.json'],
])('resolveConfigPath resolves %s in mode %s to %s', (path, mode, expected) => {
  expect(resolveConfigPath(path, mode, '/apps/shop')).toBe(resolve('/apps/shop', expected))
})

it('resolves from the working directory by default', () => {
  expect(resolveConfigPath('a.yml', undefined)).toBe(resolve('a.yml'))
})

it.each([
  ['app.yml', 'record', 'app.yml'],
  ['app.yml', 'replay', 'app.snapshot.yml'],
  ['app.yaml', 'replay', 'app.snapshot.yml'],
  ['app.json', 'replay', 'app.snapshot.json'],
  ['app', 'replay', 'app.snapshot.yml'],
  ['cordis.yml', 'replay', 'cordis.snapshot.yml'],
  ['app.snapshot.yml', 'replay', 'app.snapshot.yml'],
])('a bin resolves %s in mode %s to %s', (path, mode, expected) => {
  expect(resolveConfigPath(pathToResolve(path, mode), mode)).toBe(resolve(expected))
})
