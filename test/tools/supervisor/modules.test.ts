import { join } from 'node:path'
import { expect, it } from 'vitest'
import { loadedModules } from '../../../src/system/modules.ts'
import { scratch } from '../../support/scratch.ts'

it('lists the modules of every kind that were loaded from outside node_modules', async () => {
  const dir = scratch({
    'a.mjs': 'import "./b.cjs"; import "pkg"',
    'b.cjs': 'require("./c.json")',
    'c.json': '{}',
    'unused.mjs': '',
    'node_modules/pkg/index.js': '',
  })
  await import(join(dir, 'a.mjs'))
  const files = new Set(loadedModules().filter((file) => file.startsWith(dir)))
  expect([...files].sort()).toEqual(['a.mjs', 'b.cjs', 'c.json'].map((name) => join(dir, name)))
})
