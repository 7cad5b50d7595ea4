import { expect, it } from 'vitest'
import { enter, foreign, project } from '../supervisor/support.ts'
import { runCli } from '../support/cli.ts'

it.each([
  [['--'], 'no command follows --'],
  [['--stop-timeout', 'soon'], '--stop-timeout takes a whole number'],
])('refuses %j', async (args, text) => {
  expect(await runCli('supervise', ...args)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(text),
  })
})

it('hands --mode and --env to a command, and prints warnings on stderr', async () => {
  const app = project({
    '.env': 'oops\nA=plain\nNODE_OPTIONS=--no-warnings',
    '.env.prod': 'A=prod\nB=prod',
  })
  enter(app.dir)
  const result = await runCli(
    'supervise',
    '--mode',
    'prod',
    '--env',
    'B=flag',
    '--stop-timeout=900',
    '--',
    ...foreign(''),
  )
  expect(result).toEqual({
    status: 0,
    stdout: '',
    stderr: expect.stringMatching(/^cordis-boot: .env:1: warning: this line is skipped.*\n$/),
  })
  expect(app.starts()[0].env).toMatchObject({ A: 'prod', B: 'flag', CORDIS_MODE: 'prod' })
})

it('exits 0 when the supervised app finishes', async () => {
  enter(project({ 'empty.yml': '[]' }).dir)
  expect(await runCli('supervise', 'empty.yml')).toEqual({ status: 0, stdout: '', stderr: '' })
})
