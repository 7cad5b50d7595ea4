import { readFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { runCli, startOwnBin } from '../../support/cli.ts'
import { enter, foreign, project } from './support.ts'

it.each([
  [['--'], 'no program follows --'],
  [['--patch', 'p.yml', '--', 'true'], '--patch does not reach another program'],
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

it("starts a bin's own app again with all that was typed", async () => {
  const app = project({
    'more.yml': '[]',
    'bin.mjs': `process.getBuiltinModule('fs').writeFileSync('argv', JSON.stringify(process.argv.slice(2)))`,
  })
  enter(app.dir)
  const argvOf = async (options, ...args) => {
    await startOwnBin('shop', { tools: true, ...options }, args, app.path('bin.mjs')).exited
    return JSON.parse(readFileSync(app.path('argv'), 'utf8'))
  }
  const commands = {
    send: { args: '[text]' },
    'send all': { args: '[text]', flags: { dry: { type: 'boolean' } } },
  }
  const typed = ['--patch', 'more.yml', '--timeout', '900', '--config', 'cordis.yml']
  expect(
    await argvOf({ commands }, 'supervise', ...typed, '--', 'send', 'all', '--no-dry', 'hi'),
  ).toEqual([
    'send',
    'all',
    `--config=${app.path('cordis.yml')}`,
    '--no-dry',
    `--patch=${app.path('more.yml')}`,
    '--timeout=900',
    '--',
    'hi',
  ])
  expect(await argvOf({ argv: ['supervise'] }, '--theirs', 'supervise')).toEqual(['--theirs'])
})
