import { describe, expect, it, vi } from 'vitest'
import { isExportable } from '../../../src/tools/inspect/shell-names.ts'
import * as apps from '../../../src/tools/inspect/tiers/app.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { runCli, startCli } from '../../support/cli.ts'
import { writeFiles } from '../../support/scratch.ts'
import { enterProject, fast, full, git, secretsIn, SHOP } from './support.ts'

isolateProcessEnv()

const enter = (shell = 'bash', ...args) => runCli('enter', '--shell', shell, ...args)
const exportsOf = ({ stdout }) =>
  Object.fromEntries(
    Array.from(stdout.matchAll(/^export (\w+)='(.*)';$/gm), (match) => match.slice(1)),
  )

describe('enter', () => {
  it("exports project variables and secrets, but not the user's or the shell's", async () => {
    const dir = enterProject()
    writeFiles(process.env.HOME, { '.config/cordis-boot/.env': 'PERSONAL=1' })
    process.env.API_TOKEN = 'mine'
    await full()
    const result = await enter('bash', '--env', 'EXTRA=1')
    expect(Object.keys(exportsOf(result))).toEqual([
      'SHOP_PORT',
      'SHOP_SEED',
      'DB',
      'EMPTY',
      'LINK',
      'EXTRA',
      'CORDIS_ROOT',
      'CORDIS_ENTERED',
    ])
    expect(exportsOf(result)).toMatchObject({ LINK: 'x-seed-value-2', CORDIS_ROOT: dir })
    expect(result.stderr).toBe(
      'shop 1.2.0  5 entries\ncordis-boot: .env:5: warning: not exported, as the value may need a declared default or a checksum: SITE\n',
    )
  })

  it('applies edits and removals on a second run, but keeps what the user changed', async () => {
    const dir = enterProject({
      'cordis.yml': '[]',
      '.env': 'EDITED=1\nREMOVED=1\nMINE=1\nDROPPED=1',
    })
    Object.assign(process.env, exportsOf(await enter()), { MINE: 'changed' })
    delete process.env.DROPPED
    writeFiles(dir, { '.env': 'EDITED=2\nMINE=2' })
    const again = await enter()
    expect(again.stdout).toMatch(/^unset REMOVED;\nexport EDITED='2';\nexport CORDIS_ROOT=/)
    expect((await fast()).problems).toEqual([])
  })

  it('exports CORDIS_URL from a running app, never from a .env file', async () => {
    const dir = enterProject({ 'cordis.yml': '[]', '.env': 'CORDIS_URL=forged' })
    git(dir, 'init', '-b', 'main')
    expect(exportsOf(await enter()).CORDIS_URL).toBeUndefined()
    vi.spyOn(apps, 'appTier').mockResolvedValue({
      status: 'resolved',
      value: { state: 'ready', url: 'http://127.0.0.1:1' },
    })
    const result = await enter()
    expect(exportsOf(result).CORDIS_URL).toBe('http://127.0.0.1:1')
    expect(result.stderr).toContain('main (dirty), 0 entries, ready at http://127.0.0.1:1')
  })

  it('gives the branch of a clean repository in its banner', async () => {
    const dir = enterProject({ 'cordis.yml': '[]' })
    git(dir, 'init', '-b', 'main')
    git(dir, 'add', '.')
    git(dir, 'commit', '-m', 'first')
    expect((await enter()).stderr).toContain('  main, 0 entries\n')
  })

  it('skips names that are invalid or special in a shell', async () => {
    const names = ['PROMPT_COMMAND', 'BASH_ENV', 'PS1', 'a.b', 'a-b', 'LD_PRELOAD', 'UID']
    enterProject({ 'cordis.yml': '[]', '.env': names.map((name) => `${name}=x`).join('\n') })
    const result = await enter()
    expect(Object.keys(exportsOf(result))).toEqual(['CORDIS_ROOT', 'CORDIS_ENTERED'])
    expect(result.stderr).toContain(
      'not safe to export that name: PROMPT_COMMAND, BASH_ENV, PS1, a.b, a-b and 2 more\n',
    )
    expect(
      ['NULLCMD', 'aliases', 'RPS1', 'EUID', 'MANPAGER', 'path', '_x', 'PATH'].filter(isExportable),
    ).toEqual([])
    expect(
      ['PORT', 'NODE_ENV', 'GIT_SHA', 'db_host', 'DATA_PATH', 'HOST'].filter(isExportable),
    ).toHaveLength(6)
  })

  it('exports a relative CORDIS_STATE_DIR as an absolute path', async () => {
    const dir = enterProject({ 'cordis.yml': '[]', '.env': 'CORDIS_STATE_DIR=state' })
    expect(exportsOf(await enter()).CORDIS_STATE_DIR).toBe(`${dir}/state`)
  })

  it('tells direnv what to watch, files that do not exist yet included', async () => {
    const dir = enterProject({ 'cordis.yml': '[]' })
    const { stdout } = await enter('direnv')
    for (const file of ['.env', '.env.local', 'cordis.yml', 'cordis.env.mjs'])
      expect(stdout).toContain(`watch_file '${dir}/${file}';`)
  })

  it.each([
    ['- name: [', /^cordis-boot: cordis.yml:\d.*\n$/],
    ['- a\n- b\n- c', /^cordis-boot: cordis.yml:1.*"cordis-boot check" lists 2 more\n$/],
  ])('exits 0 with one line, and still exports, when the config is %j', async (yaml, line) => {
    enterProject({ 'cordis.yml': yaml, '.env': 'A=1\nPS1=x' })
    expect(await enter()).toEqual({
      status: 0,
      stdout: expect.stringContaining("export A='1'"),
      stderr: expect.stringMatching(line),
    })
  })

  it('exits 0 with one line for an unreadable project, and 2 without --shell', async () => {
    enterProject({})
    vi.spyOn(apps, 'appTier').mockRejectedValue(new Error('no disk'))
    expect(await enter()).toEqual({
      status: 0,
      stdout: '',
      stderr: 'cordis-boot: the project could not be read: no disk\n',
    })
    expect((await runCli('enter')).status).toBe(2)
  })

  it('watches a config that does not exist yet, and reports a failed last boot', async () => {
    const dir = enterProject({ 'a.mjs': 'export function apply() { throw new Error("down") }' })
    expect((await enter('direnv')).stdout).toContain(`watch_file '${dir}/cordis.yml';`)
    writeFiles(dir, { 'cordis.yml': '- name: ./a.mjs' })
    await runCli('check', '--boot')
    expect((await enter()).stderr).toContain('1 entry, the last start failed')
  })

  it.each([
    ['zsh', "unset OLD;\nexport A=\\'\\''a\\$b';\nexport B='';\n"],
    ['fish', "set -e -g OLD;\nset -gx A '\\'\\'a\\\\$b';\nset -gx B '';\n"],
  ])('quotes for %s', async (shell, script) => {
    enterProject({ 'cordis.yml': '[]' })
    Object.assign(process.env, exportsOf(await enter('bash', '--env', 'OLD=1')))
    expect((await enter(shell, '--env', "A=''a\\$b", '--env', 'B=')).stdout).toContain(script)
  })

  it.each([
    ['auto', true, {}, 11],
    ['auto', false, {}, 1],
    ['full', false, { CI: 'false' }, 11],
    ['compact', true, {}, 1],
    ['off', true, {}, 0],
    ['full', true, { CI: '1' }, 0],
  ])('gives the %s banner (terminal: %s, %j) %i lines', async (wanted, isTTY, env, lines) => {
    enterProject({ ...SHOP, '.env': 'API_TOKEN=token-value', '.env.local': '' })
    Object.assign(process.env, { CORDIS_BANNER: wanted }, env)
    const { proc, exited } = startCli('enter', '--shell', 'bash')
    proc.stderr.isTTY = isTTY
    const { stderr: banner } = await exited
    expect(banner.split('\n').length - 1).toBe(lines)
    expect(secretsIn(banner)).toEqual([])
  })
})
