import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, fstatSync, openSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { gatherEnv } from '../../../src/env/gather.ts'
import { defineEnv, field } from '../../../src/env/index.ts'
import { projectOrigin } from '../../../src/env/layers/project-origin.ts'
import { findSupervisor, markOfProblem, readNote, writeNote } from '../../../src/system/note.ts'
import { notedVariables } from '../../../src/tools/supervisor/environments.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { fakeProcess } from '../../support/fake-process.ts'
import { scratch } from '../../support/scratch.ts'
import { eventually, project } from './support.ts'

const EMPTY = { pid: process.ppid, variables: [], secrets: [], settled: [], reported: [] }
const declarations = defineEnv({
  variables: {
    PORT: field.integer({ default: 80 }),
    HIDDEN: field.text({ secret: true, optional: true }),
  },
})

isolateProcessEnv()
beforeEach(() => {
  process.env.CORDIS_APP_NAME = 'shop'
  const before = process.listeners('exit')
  return () => exitListenersSince(before).forEach((listener) => process.off('exit', listener))
})

const exitListenersSince = (before) =>
  process.listeners('exit').filter((one) => !before.includes(one))
const stepsIn = (fd) => readNote(fd).replies.map(({ step }) => step)

function noteFile(note = EMPTY) {
  const { fd } = writeNote(note, [scratch()])
  onTestFinished(() => closeSync(fd))
  return fd
}

/** Resolves the environment as a supervisor does. `child` gathers it as the child would. */
function handOver(files, { settled = false, ...options } = {}) {
  const app = project(files)
  const launch = { HOME: app.path('home'), SHELL_KEY: 'from-shell' }
  const place = { name: 'shop', cwd: app.dir, config: app.path('cordis.yml') }
  const reading = gatherEnv({ ...place, launch, declarations, ...options })
  const note = {
    ...EMPTY,
    variables: notedVariables(reading),
    secrets: reading.secrets,
    settled: settled ? reading.files : [],
    reported: reading.problems.map(markOfProblem),
  }
  function child(more = {}, wrapper = {}) {
    Object.assign(process.env, reading.values, wrapper)
    const inherited = findSupervisor(noteFile(note))
    return gatherEnv({ ...place, launch: { ...launch, ...wrapper }, inherited, ...more })
  }
  return { ...app, reading, note, child }
}

describe("the supervisor's note", () => {
  it('holds no values, leaves no file, and uses the first writable folder', () => {
    const { note } = handOver({ '.env': 'HIDDEN=open-sesame', '.env.local': 'HIDDEN=other-secret' })
    const dir = scratch()
    expect(writeNote(note, [join(dir, 'gone')])).toBeUndefined()
    const { fd } = writeNote(note, [join(dir, 'gone'), dir])
    expect(readNote(fd).note).toEqual(JSON.parse(JSON.stringify(note)))
    expect(JSON.stringify(note)).not.toMatch(/sesame|other-secret/)
    expect(readdirSync(dir)).toEqual([])
    closeSync(fd)
  })

  it('is ignored by a bin that the app itself starts', () => {
    const fd = noteFile()
    expect(findSupervisor(fd)).toBeDefined()
    expect(findSupervisor(fd, () => [process.pid])).toBeUndefined()
  })

  it('is not looked for in a process that no supervisor has started', () => {
    delete process.env.CORDIS_APP_NAME
    expect(findSupervisor(noteFile())).toBeUndefined()
  })

  it('is not confused with another descriptor, which stays open and unread', () => {
    const fd = openSync(join(scratch({ other: 'text' }), 'other'), 'r')
    expect(findSupervisor(fd, () => [process.pid])).toBeUndefined()
    expect(findSupervisor(9999, () => [])).toBeUndefined()
    expect(readFileSync(fd, 'utf8')).toBe('text')
    closeSync(fd)
  })

  it.runIf(process.platform === 'linux')(
    'is found behind a wrapper that kept the descriptor',
    async () => {
      const wrapper = spawn('sleep', ['100'], {
        stdio: ['ignore', 'ignore', 'ignore', 'ignore', 'ignore', 'ignore', 'ignore', noteFile()],
      })
      onTestFinished(() => void wrapper.kill())
      await once(wrapper, 'spawn')
      expect(findSupervisor(7, () => [wrapper.pid])).toMatchObject({ pid: process.ppid })
    },
  )
})

describe("a bin's replies", () => {
  it('come with a heartbeat until it is ready', async () => {
    const fd = noteFile()
    const supervisor = findSupervisor(fd)
    supervisor.booting(100)
    const first = fstatSync(fd).mtimeMs
    await eventually(() => expect(fstatSync(fd).mtimeMs).toBeGreaterThan(first))
    supervisor.ready()
    expect(readNote(fd).replies).toEqual([
      { pid: process.pid, step: 'found' },
      { pid: process.pid, step: 'booting', timeout: 100 },
      { pid: process.pid, step: 'ready' },
    ])
  })

  it('name no timeout under a debugger', () => {
    process.env.NODE_OPTIONS = '--inspect-brk'
    const fd = noteFile()
    findSupervisor(fd).booting(100)
    expect(readNote(fd).replies.at(-1)).toEqual({ pid: process.pid, step: 'booting' })
  })

  it.runIf(process.platform === 'linux')('list what is below it as it exits', () => {
    const [fd, before] = [noteFile(), process.listeners('exit')]
    findSupervisor(fd)
    const child = spawn('sleep', ['60'])
    onTestFinished(() => void child.kill())
    exitListenersSince(before)[0](0)
    expect(readNote(fd).replies.at(-1)).toMatchObject({ step: 'exiting', descendants: [child.pid] })
  })
})

describe('a supervised child', () => {
  const files = {
    '.env': 'A=low\nURL=x${SHELL_KEY}',
    '.env.local': 'A=high',
    '.env.prod': 'B=prod\nC=prod',
    'sub/.env': 'PORT=1\nA=own',
  }

  it.each([false, true])(
    'sees the origins that its supervisor saw (files settled: %s)',
    (settled) => {
      const { child, path } = handOver(files, { mode: 'prod', overrides: { C: 'flag' }, settled })
      const { variables, mode } = child()
      expect(variables.A).toMatchObject({
        value: 'high',
        origin: { layer: 'project', file: path('.env.local'), line: 1 },
      })
      expect(variables.URL.uses).toEqual(['SHELL_KEY'])
      expect(mode).toBe('prod')
      expect(variables.B.value).toBe('prod')
      expect(variables.C.origin.layer).toBe('override')
      expect(variables.PORT.origin.layer).toBe('default')
    },
  )

  it("ranks its own files, defaults and flags above the supervisor's", () => {
    const { child, path } = handOver(files, { overrides: { C: 'flag' } })
    expect(child({ cwd: path('sub'), overrides: { C: 'own' } }).values).toMatchObject({
      A: 'own',
      PORT: '1',
      C: 'own',
      URL: 'xfrom-shell',
    })
    expect(
      child({ declarations: defineEnv({ variables: { PORT: field.integer({ default: 2 }) } }) })
        .variables.PORT,
    ).toMatchObject({ value: '2', shadowed: [] })
  })

  it('attributes a value set by a wrapper to the launch environment', () => {
    expect(handOver(files).child({}, { A: 'wrapper' }).variables.A).toMatchObject({
      value: 'wrapper',
      origin: { layer: 'launch' },
    })
  })

  it('with no note, attributes a value to the project if its .env could have set it', () => {
    const { reading, dir } = handOver({ '.env': 'A=1\nB=${SHELL_KEY}\nC=file' })
    const borrows = (launch, name) =>
      projectOrigin(gatherEnv({ name: 'shop', cwd: dir, launch }), name)?.borrows
    const launch = { ...reading.values, C: 'shell' }
    const names = ['A', 'B', 'C', 'SHELL_KEY', 'UNSET']
    expect(Object.fromEntries(names.map((name) => [name, borrows(launch, name)]))).toEqual({
      A: [],
      B: ['B'],
      C: undefined,
      SHELL_KEY: undefined,
      UNSET: undefined,
    })
    expect(borrows({ A: '1' }, 'A')).toBeUndefined()
  })
})

describe('in a process that has found a note', () => {
  /** A fresh copy of the package, which finds the note on another descriptor than 7. */
  async function supervised(note, values = {}) {
    Object.assign(process.env, values)
    const fd = noteFile(note)
    vi.resetModules()
    vi.doMock('../../../src/system/note.ts', async (original) => ({
      ...(await original()),
      findSupervisor: () => findSupervisor(fd),
    }))
    // A debugger session would reset the coverage counts.
    vi.doMock('../../../src/system/modules.ts', () => ({ watchModules: () => () => [] }))
    return { fd, ...(await import('../../../src/index.ts')) }
  }

  it('loadEnv keeps origins, and repeats no warning', async () => {
    const { note, reading, dir } = handOver({ '.env': 'A=0\nA=1', 'sub/.env': 'PORT=1\nA=2' })
    const { loadEnv } = await supervised(note, reading.values)
    const warn = vi.fn()
    loadEnv('shop', dir, warn)
    loadEnv('shop', join(dir, 'sub'), warn)
    expect(process.env).toMatchObject({ PORT: '1', A: '1' })
    expect(loadEnv('shop', { cwd: dir, warn }).variables.A.origin).toMatchObject({
      file: join(dir, '.env'),
      line: 2,
    })
    expect(warn).not.toHaveBeenCalled()
  })

  it('settled files and declarations are not read again', async () => {
    const { note, reading, dir, write, path } = handOver({ '.env': 'A=1' }, { settled: true })
    const { loadEnv } = await supervised({ ...note, settledFolder: dir }, reading.values)
    write({ '.env': 'B=1', 'cordis.env.mjs': 'broken' })
    loadEnv('shop', dir)
    const { ownProcess } = await import('../../../src/bin/index.ts')
    const launch = await ownProcess('shop', {}, fakeProcess().proc)
    expect(process.env.B).toBeUndefined()
    expect((await launch.envOptions(path('cordis.yml'))).declarations).toBeUndefined()
  })

  it('the boot is reported, and a second signal is left to the supervisor', async () => {
    const { fd, installFailLoud, boot } = await supervised(EMPTY)
    const { proc } = fakeProcess()
    onTestFinished(installFailLoud('shop', proc))
    const { ownProcess } = await import('../../../src/bin/index.ts')
    await ownProcess('shop', {}, proc)
    await boot('shop', project({ 'cordis.yml': '[]' }).path('cordis.yml'))
    expect(stepsIn(fd)).toEqual(['found', 'booting', 'booting', 'ready'])
    const exit = vi.spyOn(proc, 'exit')
    proc.emit('SIGINT')
    proc.emit('SIGINT')
    expect(exit).not.toHaveBeenCalled()
    await vi.waitFor(() => expect(exit).toHaveBeenCalledWith(130), 30_000)
  })

  it.each([true, false])('a failed boot names its files, if watches is %s', async (watches) => {
    const { fd, installFailLoud, boot } = await supervised({ ...EMPTY, watches })
    onTestFinished(installFailLoud('shop', fakeProcess().proc))
    const { path } = project({ 'cordis.yml': '- name: ./gone.mjs' })
    await expect(boot('shop', path('cordis.yml'))).rejects.toThrow('does not exist')
    const { inputs = [] } = readNote(fd).replies.at(-1)
    expect(inputs.includes(path('gone.mjs'))).toBe(watches)
  })

  it.each([
    ['is its parent', () => process.ppid, true, 0],
    ['is not above it', () => process.pid, true, 1],
    ['exists, where parents cannot be read', () => process.pid, false, 0],
    ['does not exist, where parents cannot be read', () => 2 ** 31 - 1, false, 1],
  ])(
    'the app exits only if its supervisor is gone: the supervisor %s',
    async (_, pid, hasProc, exits) => {
      vi.doMock('../../../src/system/processes.ts', async (original) => ({
        ...(await original()),
        ancestors: () => [process.ppid],
        parentOf: () => (hasProc ? 1 : undefined),
      }))
      const { installFailLoud } = await supervised({ ...EMPTY, pid: pid() })
      vi.useFakeTimers()
      onTestFinished(() => void vi.useRealTimers())
      const proc = { on() {}, off() {}, stderr: { write: vi.fn() }, exit: vi.fn() }
      const uninstall = installFailLoud('shop', proc)
      vi.advanceTimersByTime(1000)
      uninstall()
      expect(proc.exit).toHaveBeenCalledTimes(exits)
      expect(proc.stderr.write.mock.calls.map(([line]) => line)).toEqual(
        Array(exits).fill('shop: the supervisor is gone, so the app stops\n'),
      )
    },
  )
})

it.each([true, false])('a bin tells of a saved edit only if files are watched: %s', (watches) => {
  const fd = noteFile({ ...EMPTY, watches })
  findSupervisor(fd).wrote({ file: '/a', from: '1', to: '2' })
  expect(stepsIn(fd).includes('wrote')).toBe(watches)
})
