import { describe, expect, it } from 'vitest'
import { version } from '../../package.json'
import { runCli } from '../support/cli.ts'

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

  it('has a help for each command', async () => {
    expect((await runCli('help', 'schema')).stdout).toContain(
      '--format json-schema|example|markdown',
    )
  })

  it('prints its version', async () => expect((await runCli('-v')).stdout).toBe(`${version}\n`))
})
