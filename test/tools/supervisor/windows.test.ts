// The code for Windows, run here. test/windows tries it on a Windows build of Node.
import { chmodSync, existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest'
import { followSupervisor } from '../../../src/bin/supervised.ts'
import { Exit } from '../../../src/boot/exit.ts'
import {
  addStep,
  closeNote,
  findSupervisor,
  NOTE_VARIABLE,
  writeNote,
} from '../../../src/system/note.ts'
// Before the platform changes, since its library asks for that as it loads.
import '../../../src/system/spawn.ts'
import { fakeProcess } from '../../support/fake-process.ts'
import { scratch } from '../../support/scratch.ts'
import { binPath } from '../../support/spawn.ts'
import { eventually, foreign, superviseHere } from './support.ts'

const AS_WINDOWS = `--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'win32'})`
let taskkills

beforeEach(() => {
  const root = scratch({ 'System32/taskkill.exe': '#!/bin/sh\necho "$@" >> "$0.log"' })
  chmodSync(join(root, 'System32/taskkill.exe'), 0o755)
  taskkills = () => readFileSync(join(root, 'System32/taskkill.exe.log'), 'utf8')
  vi.stubEnv('SystemRoot', root)
  vi.spyOn(process, 'platform', 'get').mockReturnValue('win32')
})

it('asks a bin to stop, so that its disposers run', async () => {
  const command = [process.execPath, AS_WINDOWS, binPath('cordis-boot'), 'run']
  const app = superviseHere({}, { command })
  expect((await app.start(1)).env).not.toHaveProperty(NOTE_VARIABLE)
  app.proc.emit('SIGTERM')
  expect([await app.done, app.stops().length, app.lines]).toEqual([143, 1, []])
})

it('ends any other command with all below it, and removes the note', async () => {
  const app = superviseHere({}, { command: foreign() })
  const { pid, env } = await app.start(1)
  app.proc.emit('SIGTERM')
  await app.done
  expect([taskkills(), existsSync(env[NOTE_VARIABLE])]).toEqual([`/pid ${pid} /t /f\n`, false])
})

it.each([true, false])('a bin takes the message as a signal (it listens: %s)', async (listens) => {
  const note = writeNote({ pid: process.ppid, variables: [], reported: [] }, [scratch()])
  onTestFinished(() => closeNote(note))
  vi.stubEnv('CORDIS_APP_NAME', 'shop')
  vi.stubEnv(NOTE_VARIABLE, note.file)
  vi.spyOn(process, 'once').mockReturnValueOnce(process)
  const real = process.emit.bind(process)
  const emit = vi
    .spyOn(process, 'emit')
    .mockImplementation((name, ...args) => (name === 'SIGINT' ? listens : real(name, ...args)))
  const kill = vi.spyOn(process, 'kill').mockReturnValue(true)
  onTestFinished(followSupervisor(findSupervisor(), new Exit('shop', fakeProcess().proc)))
  addStep(note.fd, { step: 'stop', signal: 'SIGINT' })
  await eventually(() => expect(emit).toHaveBeenCalledWith('SIGINT', 'SIGINT'))
  expect(kill.mock.calls).toEqual(listens ? [] : [[process.pid, 'SIGINT']])
})
