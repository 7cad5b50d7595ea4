import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { projectRoot } from '../support/scratch.ts'

it.each([
  ['@modelcontextprotocol/client', 'Apache License'],
  ['@cfworker/json-schema', 'Jeremy Danyow'],
  ['ajv', 'Evgeny Poberezkin'],
  ['content-type', 'Douglas Christopher Wilson'],
  ['fast-uri', 'Gary Court'],
])('the build has the licence of %s, which comes with the MCP client', (name, words) => {
  const sections = readFileSync(join(projectRoot, 'dist/LICENSES.md'), 'utf8').split('\n## ')
  expect(sections.find((section) => section.startsWith(`${name} `))).toContain(words)
})
