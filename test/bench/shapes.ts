// Inputs that are large in one way each.

import assert from 'node:assert'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { times, writeTree } from './trees.ts'

const lines = (count, make) => times(count, (n) => `${make(n)}\n`).join('')
const ENTRY = '- id: app\n  name: ./p0.mjs\n'
const withConfig = (make) => (count) => ({
  'cordis.yml': `${ENTRY}  config:\n${lines(count, (n) => `    ${make(n)}`)}`,
})
const PATCHED = ['run', '--patch', 'patch.yml']

const bigTool = (count) => `export const inject = ['tools']
export function apply(ctx) {
  const line = (_, n) => \`src/file\${n}.ts:\${n}: postgres is up... {"token":"t0ken-\${n}-abcdef"}\`
  const run = () => Array.from({ length: ${count} }, line).join('\\n')
  ctx.tools.register({ name: 'big', description: '', inputSchema: { type: 'object' }, run })
  ctx.provide('model', {
    async *reply(messages, _, { callTool }) {
      if (messages.at(-1).steps) yield 'done'
      else callTool({ id: 'a', name: 'big', arguments: '{}' })
    },
  })
}`

export const SHAPES = [
  { title: '`host:6379` items', size: 20_000, files: withConfig(() => `- host:6379`) },
  { title: '`host:6379` values', size: 10_000, files: withConfig((n) => `k${n}: host:6379`) },
  {
    title: 'Integers that would be rounded',
    size: 10_000,
    status: 1,
    files: withConfig((n) => `- ${1234567890123456789n + 1000n * BigInt(n)}`),
  },
  {
    title: 'Patches on one id',
    size: 4000,
    args: PATCHED,
    files: (count) => ({
      'cordis.yml': ENTRY,
      'patch.yml': lines(count, (n) => `- { id: app, merge: { k${n}: host:6379 } }`),
    }),
  },
  {
    title: 'Unmatched patches, beside a fifth as many ids',
    size: 4000,
    status: 1,
    args: PATCHED,
    files: (count) => ({
      'cordis.yml': lines(count / 5, (n) => `- { id: entry${n}, name: ./p0.mjs }`),
      'patch.yml': lines(count, (n) => `- { id: entyr${n}, disabled: true }`),
    }),
  },
  {
    title: 'Stray dashes',
    size: 1000,
    status: 1,
    files: (count) => ({ 'cordis.yml': '-\n'.repeat(count) }),
  },
  {
    title: 'Lines of a recorded tool result',
    size: 40_000,
    program: 'cordis-stdio-agent',
    args: ['cordis.yml'],
    files: (count) => ({
      'big.mjs': bigTool(count),
      'cordis.yml': JSON.stringify([
        { name: 'cordis-boot/agent/chat' },
        { name: 'cordis-boot/agent/tools', config: { allow: ['big'] } },
        { name: './big.mjs' },
      ]),
    }),
    run: (cwd) => ({
      input: 'go\n',
      env: { CORDIS_SNAPSHOT: 'record', DB_PASSWORD: 'postgres' },
      reset: () => rmSync(join(cwd, 'cordis.snapshot.jsonl'), { force: true }),
      verify: (stdout) => assert.match(stdout, /done/),
    }),
  },
]

export function writeShape(dir, { files }, count) {
  writeTree(dir, 1, false)
  for (const [name, text] of Object.entries(files(count))) writeFileSync(join(dir, name), text)
  return dir
}
