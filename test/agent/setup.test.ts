import { existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { expect, it, vi } from 'vitest'
import { setUp } from '../../src/agent/setup.ts'
import { userConfigFolder } from '../../src/system/folders.ts'
import { scratch } from '../support/scratch.ts'
import { runBin } from '../support/spawn.ts'
import { answers, endpoint, until } from './support.ts'

vi.mock('../../src/system/folders.ts', { spy: true })

async function setup(lines, { old, isTTY = false, env = {} } = {}) {
  const home = scratch(old === undefined ? {} : { 'shop/.env': old })
  const stdin = Object.assign(new PassThrough(), { isTTY })
  const stdout = new PassThrough({ encoding: 'utf8' })
  let shown = ''
  stdout.on('data', (text) => (shown += text))
  const done = setUp('shop', {
    stdin,
    stdout,
    stderr: stdout,
    env: { XDG_CONFIG_HOME: home, ...env },
  })
  for (const [index, line] of lines.entries()) {
    await until(() => expect(shown).toContain(['Endpoint', 'Model', 'API key'][index]))
    stdin.write(line + (isTTY ? '\r' : '\n'))
  }
  stdin.end()
  const file = join(home, 'shop/.env')
  return { status: await done, shown, file, saved: existsSync(file) && readFileSync(file, 'utf8') }
}

it('tries the model, hides the key, and changes only its own lines', async () => {
  const { baseUrl, requests } = await endpoint(answers('ok'))
  const old = '# mine\r\nexport OPENAI_MODEL=old # why\r\nOTHER=1'
  const { status, shown, file, saved } = await setup([baseUrl, 'new', 'sk-$"odd#key'], {
    old,
    isTTY: true,
    env: { OPENAI_MODEL: 'shell' },
  })
  expect([status, requests[0].headers.authorization, statSync(file).mode & 0o777]).toEqual([
    0,
    'Bearer sk-$"odd#key',
    0o600,
  ])
  expect(saved).toBe(
    `# mine\r\nexport OPENAI_MODEL=new # why\r\nOTHER=1\r\nOPENAI_BASE_URL=${baseUrl}\r\nOPENAI_API_KEY='sk-$"odd#key'\r\n`,
  )
  expect(shown).toContain('Unset OPENAI_MODEL in your shell')
  expect(shown).not.toContain('odd')
})

it('offers what is saved, but gives the saved key to no other endpoint', async () => {
  const [first, second] = [await endpoint(answers('ok')), await endpoint(answers('ok'))]
  const old = `OPENAI_BASE_URL=${first.baseUrl}\nOPENAI_MODEL=m\nOPENAI_API_KEY=sk-saved-key\n`
  expect((await setup(['', '', ''], { old })).saved).toBe(old)
  expect((await setup([second.baseUrl, '', ''], { old })).saved).toMatch(/OPENAI_API_KEY=\n$/)
  expect([first, second].map(({ requests }) => requests[0].headers.authorization)).toEqual([
    'Bearer sk-saved-key',
    undefined,
  ])
})

it('saves nothing unless all is well', async () => {
  const { baseUrl } = await endpoint(
    (response) => response.writeHead(401).end('bad key sk-wrong-key'),
    answers('ok'),
  )
  for (const [lines, old, text] of [
    [[baseUrl, 'm', 'sk-wrong-key'], undefined, 'answered 401 (bad key ***)'],
    [[baseUrl], undefined, 'not every question was answered'],
    [[baseUrl, '', ''], undefined, 'model is missing'],
    [[baseUrl, 'm', ''], 'NOTE="a\nOPENAI_MODEL=b\n"\n', 'cannot be changed safely'],
    [[], Buffer.from('# caf\xe9', 'latin1'), 'would be lost'],
  ]) {
    const { status, shown, saved } = await setup(lines, { old })
    expect([status, shown, saved]).toEqual([
      1,
      expect.stringContaining(text),
      old ? String(old) : false,
    ])
  }
})

it.each(['cordis-stdio-agent', 'cordis-acp-agent'])(
  '%s has it, and then uses that model',
  async (bin) => {
    const { baseUrl } = await endpoint(answers('from the model'))
    const env = { XDG_CONFIG_HOME: scratch() }
    expect(await runBin(bin, ['--setup'], { env, input: `${baseUrl}\nm\n\n` })).toMatchObject({
      status: 0,
      stderr: '',
    })
    expect(await runBin(bin, [], { env, input: '' })).toMatchObject({ status: 0, stderr: '' })
  },
)

it('creates the file, with no line for a key that was not given', async () => {
  const { baseUrl } = await endpoint(answers('ok'))
  expect((await setup([baseUrl, 'm', ''])).saved).toBe(
    `OPENAI_BASE_URL=${baseUrl}\nOPENAI_MODEL=m\n`,
  )
})

it('stops at Ctrl-C, and asks nothing if it could not save', async () => {
  expect((await setup(['\x03'], { isTTY: true })).shown).toContain('not every question')
  const XDG_CONFIG_HOME = scratch({ 'shop/.env/pyvenv.cfg': '' })
  expect((await setup([], { env: { XDG_CONFIG_HOME } })).shown).toContain('no file that can be')
  vi.mocked(userConfigFolder).mockReturnValueOnce(undefined)
  expect((await setup([])).shown).toContain('there is no home folder')
})

it("offers the shell's endpoint, without a key that was saved for the default one", async () => {
  const { baseUrl, requests } = await endpoint(answers('ok'))
  const options = { old: 'OPENAI_API_KEY=sk-saved-key', env: { OPENAI_BASE_URL: baseUrl } }
  expect((await setup(['', 'm', ''], options)).status).toBe(0)
  expect(requests[0].headers.authorization).toBeUndefined()
})
