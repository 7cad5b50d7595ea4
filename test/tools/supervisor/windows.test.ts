// The code for Windows, run here. test/windows tries it on a Windows build of Node.
import { chmodSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, vi } from 'vitest'
// Before the platform changes, since its library asks for that as it loads.
import '../../../src/system/children.ts'
import { scratch } from '../../support/scratch.ts'
import { foreign, superviseHere } from './support.ts'

vi.mock('node:fs', { spy: true })

it('ends a command with all below it', async () => {
  const root = scratch({ 'System32/taskkill.exe': '#!/bin/sh\necho "$@" >> "$0.log"' })
  const taskkill = join(root, 'System32/taskkill.exe')
  chmodSync(taskkill, 0o755)
  vi.stubEnv('SystemRoot', root)
  vi.spyOn(process, 'platform', 'get').mockReturnValue('win32')
  const app = superviseHere({}, { command: foreign() })
  const { pid } = await app.start(1)
  vi.mocked(readdirSync).mockImplementationOnce(() => {
    throw new Error('there is no /proc')
  })
  app.proc.emit('SIGTERM')
  await app.done
  expect(readFileSync(`${taskkill}.log`, 'utf8')).toBe(`/pid ${pid} /t /f\n`)
})
