// Each job has one set of rules, whichever command or boot does it.
import { chmodSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { runCli, workIn } from '../support/cli.ts'
import { install, scratch } from '../support/scratch.ts'
import { binPath, runBin, runNode } from '../support/spawn.ts'

const project = (files) => install(scratch(files), 'cordis-boot')

/** A project whose one plugin prints the required variable SHOP_NAME. */
function greeter({ beforeDeclaring, ...files }) {
  return project({
    'cordis.yml': '- name: ./greet.mjs',
    'greet.mjs': 'export const apply = () => console.log("hello", process.env.SHOP_NAME)',
    'cordis.env.mjs': `
      import { defineEnv, field } from 'cordis-boot/env'
      ${beforeDeclaring}
      export default defineEnv({ variables: { SHOP_NAME: field.text() } })`,
    ...files,
  })
}

describe("a disposed tree's secret", () => {
  it('is not masked in the message of a later boot', async () => {
    const cwd = project({
      'first.yml': '- { name: ./quiet.mjs, config: { password: production } }',
      'quiet.mjs': 'export function apply() {}',
      'second.yml': '- name: ./db.mjs',
      'db.mjs': 'export function apply() { throw new Error("no production database") }',
      'main.mjs': `
        import { resolve } from 'node:path'
        import { boot } from 'cordis-boot'

        const first = await boot('shop', resolve('first.yml'))
        await first.fiber.dispose()
        await boot('shop', resolve('second.yml')).catch((error) => console.log(error.message))`,
    })
    expect(await runNode(['main.mjs'], { cwd })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('no production database'),
    })
  })
})

describe('the token in a default URL', () => {
  async function output(...args) {
    const cwd = project({
      'cordis.yml': '[]',
      'cordis.env.mjs': `
        import { defineEnv, field } from 'cordis-boot/env'
        const SHOP_FEED = field.url({ default: 'https://feed.test/news?token=opensesame' })
        export default defineEnv({ variables: { SHOP_FEED } })`,
    })
    workIn(cwd, { HOME: scratch() })
    const result = await runCli(...args)
    expect(result).toMatchObject({ status: 0, stdout: expect.stringContaining('SHOP_FEED') })
    return result.stdout + result.stderr
  }

  it('is hidden by explain', async () => {
    expect(await output('explain', 'SHOP_FEED')).not.toContain('opensesame')
  })

  it.each(['json-schema', 'example', 'markdown'])(
    'is hidden by schema --format %s',
    async (format) => {
      expect(await output('schema', '--format', format)).not.toContain('opensesame')
    },
  )
})

describe('CORDIS_BOOT_TIMEOUT_MS=-1, with declarations that take 50 ms', () => {
  it.each(['run', 'check', 'supervise'])('stops %s with one line about that', async (command) => {
    const cwd = greeter({ beforeDeclaring: 'await new Promise((done) => setTimeout(done, 50))' })
    const env = { CORDIS_BOOT_TIMEOUT_MS: '-1', SHOP_NAME: 'Ada' }
    expect(await runBin('cordis-boot', [command], { cwd, env })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^cordis-boot: CORDIS_BOOT_TIMEOUT_MS.*\n$/),
    })
  })
})

describe('a supervised command', () => {
  it.each(['--name cordis-acp-agent', 'cordis-acp-agent --log cordis-acp-agent.log'])(
    'keeps its .env with the arguments %s',
    async (args) => {
      const cwd = scratch({
        '.env': 'SHOP_NAME=Ada',
        'app.js': 'console.log(process.env.SHOP_NAME)',
      })
      const command = ['node', 'app.js', ...args.split(' ')]
      expect(await runBin('cordis-boot', ['supervise', '--', ...command], { cwd })).toMatchObject({
        status: 0,
        stdout: 'Ada\n',
      })
    },
  )

  it.each(['cordis-acp-agent', '--yes -p cordis-boot cordis-stdio-agent'])(
    "is an agent, and gets none of the project's variables, as npx %s",
    async (args) => {
      const cwd = scratch({
        '.env': 'SHOP_NAME=Ada',
        'bin/npx': '#!/bin/sh\necho "${SHOP_NAME-unset}"',
      })
      chmodSync(join(cwd, 'bin/npx'), 0o755)
      const env = { PATH: join(cwd, 'bin') + delimiter + process.env.PATH }
      const command = ['npx', ...args.split(' ')]
      expect(
        await runBin('cordis-boot', ['supervise', '--', ...command], { cwd, env }),
      ).toMatchObject({ status: 0, stdout: 'unset\n' })
    },
  )
})

describe("Node's --env-file, once deleted by a preload", () => {
  function run(...args) {
    const cwd = greeter({
      beforeDeclaring: '',
      'x.env': 'SHOP_NAME=Ada',
      'remove.cjs': "require('node:fs').rmSync('x.env', { force: true })",
    })
    const flags = ['--env-file=x.env', '--require=./remove.cjs']
    return runNode([...flags, binPath('cordis-boot'), ...args], { cwd })
  }

  it('still gives its values to check', async () => {
    expect(await run('check', '--boot')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('hello Ada\n'),
      stderr: '',
    })
  })

  it('still gives its values to supervise', async () => {
    expect(await run('supervise')).toMatchObject({ status: 0, stdout: 'hello Ada\n', stderr: '' })
  })
})
