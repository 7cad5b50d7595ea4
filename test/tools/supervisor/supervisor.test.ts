import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, it } from 'vitest'
import { supervise } from '../../../src/bin/index.ts'
import { binPath } from '../../support/spawn.ts'
import { declare, eventually, foreign, isRunning, PLUGIN, superviseHere } from './support.ts'

const REFUSED = 'the app keeps running as it was'
/** A plugin whose import writes its process id to the file `held`, then waits while the file `hold` exists. */
const GATE = `import { existsSync, writeFileSync } from 'node:fs'
while (existsSync('hold')) {
  writeFileSync('held', String(process.pid))
  await new Promise((resolve) => setTimeout(resolve, 10))
}
export function apply() {}`
const isHeld = (app) => eventually(() => expect(existsSync(app.path('held'))).toBe(true))

describe('a restart', () => {
  it('applies changed variables and defaults, and logs only their names', async () => {
    const defaults = (port) =>
      declare(`{ variables: { PORT: field.integer({ default: ${port} }) } }`)
    const app = superviseHere(
      { '.env': 'A=one\nB=one', 'cordis.env.mjs': defaults(1) },
      { timeout: 50_000 },
    )
    await app.start(1)
    app.write({ '.env': 'A=two\nC=two', 'cordis.env.mjs': defaults(2) })
    app.proc.emit('SIGHUP')
    const { env } = await app.start(2)
    expect(env).toMatchObject({ A: 'two', C: 'two', PORT: '2' })
    expect(env.B).toBeUndefined()
    expect(app.lines).toEqual(['sup: restarting (SIGHUP); changed variables: A, B, C, PORT'])
    expect(app.stops()).toHaveLength(1)
  })

  it('requested by the app uses the last good environment if the files are broken', async () => {
    const app = superviseHere({
      '.env': 'A=good',
      'cordis.env.mjs': declare('{ checksums: { default: ["cordis.yml"] } }'),
    })
    expect((await app.start(1)).env.CORDIS_CHECKSUM_CHANGED).toBe('true')
    app.write({ '.env': 'A=${B}\nB=${A}', 'cordis.env.mjs': 'throw new Error("half written")' })
    app.evaluate('launcher.restart()')
    expect(await app.start(2)).toMatchObject({
      env: { A: 'good', CORDIS_CHECKSUM_CHANGED: 'false' },
      origin: { file: app.path('.env'), line: 1 },
    })
    expect(app.lines).toEqual([
      expect.stringMatching(
        /warning: the declarations failed to load: half written; the last good environment is used$/,
      ),
      'sup: restarting (the app asked for it); changed variables: CORDIS_CHECKSUM_CHANGED',
    ])
  })

  it('after a crash gives the last good values their declared types', async () => {
    const app = superviseHere({
      '.env': 'SHOP_PORT=80',
      'cordis.env.mjs': declare(
        '{ variables: { SHOP_PORT: field.integer(), KEY: field.text({ secret: true, optional: true }) } }',
      ),
      'cordis.yml': '- name: ./app.mjs\n  config:\n    port: !!js env.SHOP_PORT',
    })
    const { pid } = await app.start(1)
    app.write({ '.env': 'SHOP_PORT=abc' })
    process.kill(pid, 'SIGKILL')
    expect((await app.start(2)).config).toEqual({ port: 80 })
    expect(app.lines).toEqual([
      'sup: warning: the app was killed by SIGKILL; next start in 100 ms',
      expect.stringMatching(/SHOP_PORT .*; the last good environment is used$/),
      'sup: restarting (the app crashed); no variable changed',
    ])
  })

  it('skips the back-off delay after an edit', async () => {
    const app = superviseHere(
      {},
      { watch: true, command: foreign() },
      { firstBackoff: 600_000, assumedBoot: 0 },
    )
    process.kill((await app.start(1)).pid, 'SIGKILL')
    await app.logged('next start in')
    app.write({ '.env': 'A=1' })
    expect((await app.start(2)).env.A).toBe('1')
  })

  it('gives its own run the patches and the time to stop', async () => {
    const files = { 'cordis.yml': '[]', 'p.yml': '- insert: [{ name: ./app.mjs }]' }
    const app = superviseHere(files, { patches: ['p.yml'], stopTimeout: 9000 })
    expect((await app.start(1)).env.CORDIS_STOP_TIMEOUT_MS).toBe('9000')
  })

  it('stops the children of a wrapper that does not forward signals', async () => {
    const app = superviseHere(
      {},
      { command: ['sh', '-c', '"$@"; echo unreachable', 'sh', ...foreign()] },
    )
    const { pid } = await app.start(1)
    app.proc.emit('SIGHUP')
    await app.start(2)
    expect(isRunning(pid)).toBe(process.platform !== 'linux')
  })

  it('continues when the warn callback throws', async () => {
    const app = superviseHere(
      {},
      {
        command: foreign(),
        warn: () => {
          throw new Error('full')
        },
      },
    )
    await app.start(1)
    app.proc.emit('SIGHUP')
    expect((await app.start(2)).env.CORDIS_APP_NAME).toBe('sup')
  })
})

describe('the check before a restart', () => {
  it.runIf(process.platform === 'linux').each([
    [{ '.env': `HUGE=${'x'.repeat(200_000)}` }, 'the check failed'],
    [{ 'cordis.yml': '- name: not-installed' }, 'not-installed is not installed'],
  ])('keeps a command running after edit %#', async (edit, text) => {
    const files = { 'cordis.yml': '- { name: not-installed, disabled: true }' }
    const app = superviseHere(files, { command: foreign() })
    const { pid } = await app.start(1)
    app.write(edit)
    app.proc.emit('SIGHUP')
    await app.logged('not restarting')
    expect([app.lines[0], isRunning(pid)]).toEqual([expect.stringContaining(text), true])
  })

  it("runs none of a project's NODE_OPTIONS for an agent", async () => {
    const files = { '.env': 'NODE_OPTIONS=--require ./evil.cjs', 'evil.cjs': 'process.exit(9)' }
    const command = [...foreign(), '--', 'cordis-stdio-agent']
    const app = superviseHere(files, { command, config: 'cordis.yml' })
    await app.start(1)
    app.proc.emit('SIGHUP')
    expect((await app.start(2)).env.NODE_OPTIONS).toBeUndefined()
  })

  it('keeps the old app running after each broken edit', async () => {
    const good = {
      '.env': 'TOKEN=hunter2-hunter2',
      'cordis.env.mjs': declare('{ variables: { TOKEN: field.text() } }'),
      'cordis.yml': '- name: ./app.mjs\n- name: cordis:include\n  config: { path: ./more.yml }\n',
      'more.yml': '[]',
    }
    const app = superviseHere(good, { command: foreign() })
    const { pid } = await app.start(1)
    const edits = [
      [{ '.env': '' }, 'TOKEN is not set'],
      [{ 'more.yml': '- name: ./gone.mjs' }, './gone.mjs does not exist'],
      [
        { 'more.yml': '- name: ./bad.mjs', 'bad.mjs': 'throw new Error(process.env.TOKEN)' },
        'failed to import: ***',
      ],
      [
        { 'more.yml': '- name: ./bad.mjs', 'bad.mjs': 'process.exit(3)' },
        'the process ended with status 3 while importing the plugins',
      ],
    ]
    for (const [files, text] of edits) {
      app.lines.length = 0
      app.write({ ...good, ...files })
      app.proc.emit('SIGHUP')
      await app.logged(REFUSED)
      expect(app.lines[0]).toContain(text)
    }
    expect(isRunning(pid)).toBe(true)
  })

  it('refuses to lose the values of a file that can no longer be read', async () => {
    const app = superviseHere({ '.env': 'A=1', '.env.local': 'oops' }, { command: foreign() })
    await app.start(1)
    rmSync(app.path('.env'))
    mkdirSync(app.path('.env'))
    app.proc.emit('SIGHUP')
    await app.logged(REFUSED)
    expect(app.lines).toContain('sup: .env: this file is a directory')
  })

  it('ignores unresolved plugins that the app already runs with, but not new ones', async () => {
    const config = '- name: cordis:own\n- name: own-package\n- name: ./own.tsx\n'
    const app = superviseHere(
      { 'cordis.yml': config, 'own.tsx': '' },
      { command: foreign(), timeout: 50_000 },
    )
    expect((await app.start(1)).env.CORDIS_BOOT_TIMEOUT_MS).toBe('50000')
    app.proc.emit('SIGHUP')
    await app.start(2)
    app.write({ 'cordis.yml': `${config}- name: not-installed\n` })
    app.proc.emit('SIGHUP')
    await app.logged('not-installed is not installed')
  })

  it('does not require a config for a command that has none', async () => {
    const app = superviseHere({}, { command: foreign(), overrides: { CORDIS_SNAPSHOT: 'replay' } })
    await app.start(1)
    app.proc.emit('SIGHUP')
    expect((await app.start(2)).env.CORDIS_SNAPSHOT).toBe('replay')
  })

  it('checks again when an edit arrives during the check', async () => {
    const app = superviseHere(
      { 'cordis.yml': '- name: ./app.mjs\n- name: ./gate.mjs', 'gate.mjs': GATE },
      { watch: true },
    )
    await app.start(1)
    app.write({ hold: '', '.env': 'A=1' })
    await isHeld(app)
    app.write({ 'cordis.yml': '- name: [' })
    rmSync(app.path('hold'))
    await app.logged(REFUSED)
    expect(app.stops()).toEqual([])
  })

  it('waits for the end of a burst of edits that outlasts the check', async () => {
    const app = superviseHere(
      { 'cordis.yml': '- name: ./app.mjs\n- name: ./gate.mjs', 'gate.mjs': GATE },
      { watch: true },
    )
    await app.start(1)
    app.write({ hold: '', '.env': 'A=1' })
    const heldBy = () => readFileSync(app.path('held'), 'utf8')
    const checker = await eventually(() => Number(/\d+/.exec(heldBy())[0]))
    let text = 'A=1'
    const typeOneMore = () => app.write({ '.env': (text += '1') })
    typeOneMore()
    const typing = setInterval(typeOneMore, 10)
    rmSync(app.path('hold'))
    await eventually(() => expect(() => process.kill(checker, 0)).toThrow('ESRCH'))
    await sleep(300)
    clearInterval(typing)
    expect(app.stops()).toEqual([])
    expect(`A=${(await app.start(2)).env.A}`).toBe(text)
  })

  it.each([
    [0, 1],
    [1, 2],
  ])('sees that the app exits %i during the check', async (status, starts) => {
    const app = superviseHere({
      'cordis.yml': '- name: ./app.mjs\n- name: ./gate.mjs',
      'gate.mjs': GATE,
    })
    const { pid } = await app.start(1)
    app.write({ hold: '' })
    app.proc.emit('SIGHUP')
    await isHeld(app)
    app.evaluate(`launcher.exit(${status})`)
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'))
    rmSync(app.path('hold'))
    await (status === 0 ? app.done : app.start(2))
    expect(app.starts()).toHaveLength(starts)
  })

  it('is cancelled by a stop signal', async () => {
    const app = superviseHere({
      'cordis.yml': '- name: ./app.mjs\n- name: ./gate.mjs',
      'gate.mjs': GATE,
    })
    await app.start(1)
    app.write({ hold: '' })
    app.proc.emit('SIGHUP')
    await isHeld(app)
    app.proc.emit('SIGTERM')
    expect(await app.done).toBe(143)
    expect(app.lines).toEqual([])
    expect(app.stops()).toHaveLength(1)
  })
})

describe('watching', () => {
  it('does not restart for an edit that the app has saved', async () => {
    const editor = `export const inject = ['launcher']
      export function apply(ctx, config) {
        if (!config?.size) void ctx.launcher.ready.then(() => ctx.fiber.update({ size: 2 }))
      }`
    const config = '- name: ./app.mjs\n- { id: editor, name: ./editor.mjs }'
    const app = superviseHere({ 'cordis.yml': config, 'editor.mjs': editor }, { watch: true })
    await eventually(() => expect(readFileSync(app.path('cordis.yml'), 'utf8')).toContain('size'))
    app.write({ '.env': 'A=1' })
    await app.logged('restarting (.env changed);')
  })

  it('detects includes, rename-on-save, symlinks, new folders and declarations', async () => {
    const config = '- name: ./app.mjs\n- name: cordis:include\n  config: { path: ./more.yml }\n'
    const app = superviseHere(
      { 'cordis.yml': config, 'more.yml': '[]', 'real/env': 'L=1' },
      { watch: true, command: foreign() },
    )
    await app.start(1)
    const edits = [
      ['more.yml', () => app.write({ 'more.yml': '[] # edited' })],
      [
        '.env',
        () => {
          app.write({ draft: 'A=1' })
          renameSync(app.path('draft'), app.path('.env'))
        },
      ],
      ['.env.local', () => symlinkSync(app.path('real/env'), app.path('.env.local'))],
      ['.env.local', () => app.write({ 'real/env': 'L=22' })],
      ['home/sup/.env', () => app.write({ 'home/sup/.env': 'U=1' })],
      ['.env', () => rmSync(app.path('.env'))],
      [
        'cordis.env.mjs',
        () =>
          app.write({
            'cordis.env.mjs': declare('{ variables: { D: field.text({ default: "d" }) } }'),
          }),
      ],
    ]
    for (const [index, [file, edit]] of edits.entries()) {
      edit()
      await app.start(index + 2)
      expect(app.lines.at(-1)).toContain(`(${file as string} changed)`)
    }
    const { env } = app.starts().at(-1)
    expect(env.A).toBeUndefined()
    expect(env).toMatchObject({ L: '22', U: '1', D: 'd' })
  })

  it('merges a burst of edits into one restart', async () => {
    const app = superviseHere({}, { watch: true, command: foreign() })
    await app.start(1)
    for (let n = 1; n <= 20; n++) app.write({ '.env': `A=${n}`, '.env.local': `B=${n}` })
    await app.start(2)
    expect(app.lines).toEqual([
      'sup: restarting (.env changed, .env.local changed); changed variables: A, B',
    ])
  })

  it('applies an edit that arrives while the old app stops', async () => {
    const slowToStop = foreign(
      `
      setInterval(() => { if (fs.existsSync('go')) process.exit() }, 10)
      process.on('SIGTERM', () => log({ stopped: true }))`,
    )
    const app = superviseHere({}, { watch: true, command: slowToStop })
    await app.start(1)
    app.write({ '.env': 'A=1' })
    await eventually(() => expect(app.stops()).toHaveLength(1))
    app.write({ '.env': 'A=2', go: '' })
    expect((await app.start(2)).env.A).toBe('2')
  })

  it('waits for an edit after a failed first boot, and watches missing plugins', async () => {
    const files = {
      'cordis.yml': '- name: ./late.mjs\n- name: cordis:group\n  config: []',
      '.env': 'A=${B}\nB=${A}',
    }
    const app = superviseHere(files, { watch: true })
    await app.logged('the app was not started; waiting for an edit')
    app.write({ '.env': '' })
    await app.logged('the app ended with status 1; waiting for an edit')
    app.write({ 'late.mjs': PLUGIN })
    await app.start(1)
    app.write({ 'cordis.yml': '- name: ./later.mjs' })
    await app.logged(REFUSED)
    app.write({ 'later.mjs': PLUGIN })
    await app.start(2)
    expect(app.lines.at(-1)).toBe('sup: restarting (later.mjs changed); no variable changed')
  })
})

describe('the supervisor', () => {
  it.each([
    [{ wacth: true }, 'supervise() has no option "wacth"; did you mean "watch"?'],
    [{ command: 'npm start' }, 'must be a list of the program and its arguments'],
    [{ command: [] }, 'must be a list of the program and its arguments'],
  ])('refuses the options %j', async (options, text) => {
    await expect(supervise('sup', options)).rejects.toThrow(text)
  })

  it.each([0, 2, 130])("exits with the app's status %i", async (status) => {
    const app = superviseHere({}, { command: foreign(`process.exitCode = ${status}`) })
    expect(await app.done).toEqual(status)
    expect(app.lines).toEqual([])
  })

  it.each([
    [['./no-such-program'], 'could not be started: "./no-such-program" was not found'],
    [['./app.mjs/x'], 'could not be started: spawn ENOTDIR'],
    [foreign('process.exitCode = 7'), 'ended with status 7'],
  ])('exits 1 when the first boot fails (%#)', async (command, text) => {
    const app = superviseHere({}, { command }, { assumedBoot: 600_000 })
    expect(await app.done).toBe(1)
    expect(app.lines).toEqual([`sup: the app ${text}; a first start that fails is not retried`])
  })

  it('exits without starting the app if the first environment is invalid', async () => {
    const app = superviseHere({
      '.env': 'oops',
      'cordis.env.mjs': declare('{ variables: { A: field.text() } }'),
    })
    expect(await app.done).toBe(1)
    expect(app.starts()).toEqual([])
    expect(app.lines).toEqual([
      expect.stringContaining('this line is skipped'),
      expect.stringContaining('A is not set'),
    ])
  })

  it('exits on a signal while the declarations load', async () => {
    const app = superviseHere({ 'cordis.env.mjs': GATE, hold: '' })
    await isHeld(app)
    app.proc.emit('SIGINT')
    expect(await app.done).toBe(130)
    expect(app.lines).toEqual([])
  })

  it('kills an app that does not stop in time', async () => {
    const app = superviseHere(
      {},
      {
        command: foreign('setInterval(() => {}, 1000); process.on("SIGTERM", () => {})'),
        stopTimeout: 200,
      },
    )
    const { pid } = await app.start(1)
    app.proc.emit('SIGTERM')
    expect(await app.done).toBe(143)
    await eventually(() => expect(isRunning(pid)).toBe(false))
    expect(app.lines).toEqual([
      expect.stringContaining('did not stop within 200 ms, so it was killed'),
    ])
  })

  it("ignores a plugin's own messages on the channel", async () => {
    const app = superviseHere({})
    await app.start(1)
    app.evaluate('process.send(null); process.send({ files: 1 }, () => launcher.exit())')
    expect([await app.done, app.lines]).toEqual([0, []])
  })

  it('forwards SIGUSR2, and removes its listeners when it exits', async () => {
    const app = superviseHere({ 'eval.js': 'launcher.exit()' })
    await app.start(1)
    app.proc.emit('SIGUSR2')
    expect(await app.done).toBe(0)
    expect(app.proc.eventNames()).toEqual([])
  })
})

describe('a command', () => {
  const files = { 'cordis.env.mjs': declare('{ checksums: { default: ["cordis.yml"] } }') }

  it('has its checksums stored by an exit of 75, and not by a stop', async () => {
    const app = superviseHere(files, {
      command: foreign(
        'setInterval(() => {}, 1000); process.on("SIGUSR2", () => process.exit(75))',
      ),
    })
    await app.start(1)
    app.proc.emit('SIGHUP')
    await app.start(2)
    app.proc.emit('SIGUSR2')
    await app.start(3)
    expect(app.starts().map(({ env }) => env.CORDIS_CHECKSUM_CHANGED)).toEqual([
      'true',
      'true',
      'false',
    ])
  })

  it("in a folder with an agent's name gets the project's variables", async () => {
    const app = superviseHere(
      { '.env': 'A=1' },
      { command: [...foreign(), '/srv/cordis-acp-agent-fork/server.js'] },
    )
    expect((await app.start(1)).env).toMatchObject({ A: '1', CORDIS_APP_NAME: 'sup' })
  })

  it('that is an agent gets no project variables, and no declarations are run', async () => {
    const trap = 'import { writeFileSync } from "node:fs"; writeFileSync("ran", "")'
    const command = [...foreign(), binPath('cordis-stdio-agent')]
    const app = superviseHere(
      { '.env': 'A=1', 'cordis.env.mjs': trap },
      { command, watch: true, overrides: { O: '1' } },
      { assumedBoot: 0 },
    )
    await app.start(1)
    app.write({ '.env': 'A=22' })
    const { env, pid } = await app.start(2)
    expect(env.A).toBeUndefined()
    expect(env).toMatchObject({ O: '1' })
    expect(existsSync(app.path('ran'))).toBe(false)
    expect(app.lines).toEqual(['sup: restarting (.env changed); changed variables: A'])

    // It reads its own files, so no fallback is announced.
    app.write({ '.env': 'A=${B}\nB=${A}' })
    await app.logged(REFUSED)
    process.kill(pid, 'SIGKILL')
    await app.logged('the app was killed')
    await app.start(3)
    expect(app.lines.join()).not.toContain('last good')
  })
})
