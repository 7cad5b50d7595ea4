import { readFileSync } from 'node:fs'
import { describe, expect, it, vi } from 'vitest'
import { opensDebugPort, withoutDebugPort } from '../../../src/system/debug-flags.ts'
import { binPath } from '../../support/spawn.ts'
import { foreign, isRunning, superviseHere } from './support.ts'

const SHORT = { worker: 500 }
/** Replies as a bin does that has this long for its boot, and never beats. */
const silentBin = (timeout) =>
  `fs.writeSync(7, JSON.stringify({ pid: process.pid, step: 'booting', timeout: ${timeout} }) + '\\n')`

describe('a boot', () => {
  it('that never yields is killed after its deadline', async () => {
    const files = { 'app.mjs': 'export function apply() { for (;;); }' }
    const app = superviseHere(files, { timeout: 3000 }, SHORT)
    expect(await app.done).toBe(1)
    expect(app.lines).toEqual([
      expect.stringContaining('the app blocked its process for over 3000 ms while it booted'),
      expect.stringContaining('a first boot that fails is not retried'),
    ])
  })

  it('that yields is left to report its own timeout, however late that is', async () => {
    const files = {
      'app.mjs': 'export const apply = () => new Promise(() => setInterval(() => {}, 50))',
    }
    const run = `exec "$0" "$1" run --timeout=4000 2>stderr`
    const command = ['sh', '-c', run, process.execPath, binPath('cordis-boot')]
    const app = superviseHere(files, { command, timeout: 1500 }, SHORT)
    await app.done
    expect(app.lines).toEqual([expect.stringContaining('ended with status 1')])
    expect(readFileSync(app.path('stderr'), 'utf8')).toContain('4000 ms')
  })

  it('has the deadline that its bin names', async () => {
    const command = foreign(`${silentBin(200)}; setInterval(() => {}, 1000)`)
    const app = superviseHere({}, { command }, { worker: 0 })
    await app.done
    expect(app.lines[0]).toContain('for over 200 ms')
  })

  it('whose bin has ended does not count against what its wrapper runs next', async () => {
    // The wait is what is tested: it is twice the deadline.
    const run = '"$0" -e "$1"; sleep 1'
    const command = ['sh', '-c', run, process.execPath, silentBin(500)]
    const app = superviseHere({}, { command }, { worker: 0 })
    expect({ status: await app.done, lines: app.lines }).toEqual({ status: 0, lines: [] })
  })
})

describe.runIf(process.platform === 'linux')('status 75 ends the descendants', () => {
  const LEAVE_ONE = `const left = process.getBuiltinModule('child_process').spawn('sleep', ['60'], { stdio: 'ignore' })
    process.getBuiltinModule('fs').writeFileSync('left', String(left.pid))`
  const isLeftRunning = (app) => isRunning(Number(readFileSync(app.path('left'), 'utf8')))

  it.each([
    ['a bin', undefined],
    [
      'a bin in a wrapper',
      ['sh', '-c', 'sleep 0.2; "$0" "$1" run; exit $?', process.execPath, binPath('cordis-boot')],
    ],
  ])('of %s, even one that was started a moment before', async (_, command) => {
    const app = superviseHere({}, { command })
    await app.start(1)
    app.evaluate(`${LEAVE_ONE}; launcher.restart()`)
    await app.start(2)
    expect(isLeftRunning(app)).toBe(false)
  })

  it('of any other command', async () => {
    const command = foreign(`if (fs.existsSync('left')) setInterval(() => {}, 1000)
      else { ${LEAVE_ONE}; setTimeout(process.exit, 1500, 75) }`)
    const app = superviseHere({}, { command })
    await app.start(2)
    expect(isLeftRunning(app)).toBe(false)
  })
})

describe("the debugger's port", () => {
  it.each([
    ['--inspect', ''],
    ['--import tsx --inspect-brk=0.0.0.0:9230', '--import tsx'],
    ['"--inspect-wait" --no-warnings', '--no-warnings'],
    ['--inspect-port=9230', '--inspect-port=9230'],
  ])('is taken out of %j for a worker', (options, rest) => {
    expect(withoutDebugPort(options).trim()).toBe(rest)
    expect(opensDebugPort([], options)).toBe(options !== rest)
  })

  it('is closed in the supervisor if the app is to open it', async () => {
    const close = vi.spyOn(process.getBuiltinModule('node:inspector'), 'close').mockReturnValue()
    await superviseHere({}, { command: ['true', '--inspect'] }).done
    expect(close).toHaveBeenCalledOnce()
  })
})
