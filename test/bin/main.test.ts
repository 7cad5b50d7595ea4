import { describe, expect, it, vi } from 'vitest'
import { version } from '../../package.json'
import { project } from '../support/app.ts'
import { runCli } from '../support/cli.ts'
import { install, scratch } from '../support/scratch.ts'

describe('cordis-boot', () => {
  it.each([
    [[], 'no command was given; see cordis-boot --help'],
    [['rnu'], 'unknown command "rnu"; did you mean "run"?'],
    [['constructor'], 'unknown command "constructor"; see cordis-boot --help'],
    [['app.yml'], 'unknown command "app.yml"; did you mean "run app.yml"?'],
    [
      ['schema', '--format', 'xml'],
      '--format must be one of json-schema, example, markdown, config; see cordis-boot --help',
    ],
  ])('refuses %j with status 2', async (args, line) => {
    expect(await runCli(...args)).toEqual({
      status: 2,
      stdout: '',
      stderr: `cordis-boot: ${line}\n`,
    })
  })

  it('lists every command in its help', async () => {
    const { status, stdout } = await runCli('--help')
    expect(status).toBe(0)
    expect(stdout.match(/^  [a-z]+/gm)).toHaveLength(12)
  })

  it('has a help for each command', async () => {
    expect((await runCli('help', 'schema')).stdout).toContain(
      '--format json-schema|example|markdown',
    )
  })

  it('prints its version', async () => expect((await runCli('-v')).stdout).toBe(`${version}\n`))
})

describe('cordis-boot run', () => {
  it('boots cordis.yml with the layered environment', async () => {
    vi.stubEnv('XDG_CONFIG_HOME', scratch())
    project({
      '.env': 'GREETING=hello ${WHO}',
      'cordis.yml': '- { name: ./say.mjs, config: !!js process.env.GREETING }',
      'say.mjs': `export const inject = ['launcher']
        export function apply({ launcher }, text) {
          launcher.ready.then(() => launcher.stdout.write(text, () => launcher.exit()))
        }`,
    })
    expect(await runCli('run', '--env', 'WHO=Ada')).toEqual({
      status: 0,
      stdout: 'hello Ada',
      stderr: '',
    })
  })
})

describe('cordis-boot schema', () => {
  const declarations = `import { defineEnv, field } from 'cordis-boot/env'
    export default defineEnv({ variables: { SHOP_PORT: field.integer({ default: 80 }) } })`

  it.each([
    [[], '"SHOP_PORT"'],
    [['--format', 'example'], 'SHOP_PORT=80'],
    [['--format=markdown'], '| `SHOP_PORT` |'],
  ])('prints %j', async (flags, text) => {
    install(project({ 'cordis.env.mjs': declarations }), 'cordis-boot')
    expect(await runCli('schema', ...flags)).toEqual({
      status: 0,
      stdout: expect.stringContaining(text),
      stderr: '',
    })
  })

  it('reports a missing declarations file', async () => {
    project({})
    expect(await runCli('schema')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^cordis-boot: cordis.env.mjs: does not exist; create it/),
    })
  })
})
