import { readFileSync } from 'node:fs'
import { describe, expect, it, vi } from 'vitest'
import { opensDebugPort, withoutDebugPort } from '../../../src/system/processes.ts'
import { foreign, isRunning, superviseHere } from './support.ts'

const SHORT = { worker: 1000 }

describe('a boot', () => {
  it('that never yields is killed after its deadline', async () => {
    const files = { 'app.mjs': 'export function apply() { for (;;); }' }
    const app = superviseHere(files, { timeout: 1500 }, SHORT)
    expect(await app.done).toBe(1)
    expect(app.lines).toEqual([
      expect.stringContaining('the app blocked its process for over 1500 ms while it started'),
      expect.stringContaining('a first start that fails is not retried'),
    ])
  })
})

it.runIf(process.platform === 'linux').each([75, 1])(
  'status %i ends what the app has left',
  async (status) => {
    const command = foreign(`if (fs.existsSync('left')) setInterval(() => {}, 1000)
    else {
      const left = child_process.spawn('sleep', ['60'], { stdio: 'ignore' })
      fs.writeFileSync('left', String(left.pid))
      setTimeout(process.exit, 1100, ${status})
    }`)
    const app = superviseHere({}, { command })
    await app.start(2)
    expect(isRunning(Number(readFileSync(app.path('left'), 'utf8')))).toBe(false)
  },
)

describe("the debugger's port", () => {
  it('is given up for the app', async () => {
    const close = vi.spyOn(process.getBuiltinModule('node:inspector'), 'close').mockReturnValue()
    await superviseHere({}, { command: [...foreign(''), '--', '--inspect'] }).done
    expect(close).toHaveBeenCalled()
  })

  it.each([
    ['--inspect', ''],
    ['--import tsx --inspect-brk=0.0.0.0:9230', '--import tsx'],
    ['"--inspect-wait" --no-warnings', '--no-warnings'],
    ['--inspect-port=9230', '--inspect-port=9230'],
  ])('is taken out of %j for a worker', (options, rest) => {
    expect(withoutDebugPort(options).trim()).toBe(rest)
    expect(opensDebugPort([], options)).toBe(options !== rest)
  })
})
