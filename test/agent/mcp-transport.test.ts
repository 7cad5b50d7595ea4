import { expect, it, onTestFinished, vi } from 'vitest'
import { ProgramTransport } from '../../src/agent/tools/mcp-transports.ts'
import { isRunning, until } from './support.ts'

async function serve(code) {
  const transport = new ProgramTransport([process.execPath, '-e', code], process.cwd(), {})
  transport.onmessage = vi.fn()
  await transport.start()
  onTestFinished(() => transport.close())
  return transport
}

it('passes over what is no message, and fails the only open call for a result with no id', async () => {
  const transport = await serve(`process.stdin.once('data', () => {
    console.log('listening')
    console.log('{"result":"' + 'x'.repeat(11 << 20) + '"}')
  })`)
  await transport.send({ jsonrpc: '2.0', id: 7, method: 'tools/call' })
  await until(() => expect(transport.onmessage).toHaveBeenCalled())
  expect(transport.onmessage.mock.calls).toMatchObject([[{ id: 7, error: {} }]])
})

it('outlives a server that has closed its input, and kills it at an exit that cannot wait', async () => {
  const before = process.listeners('exit')
  const transport = await serve(
    "fs.closeSync(0); console.error('closed'); setTimeout(() => {}, 60_000)",
  )
  await until(() => expect(transport.stderr).toContain('closed'))
  await transport.send({ jsonrpc: '2.0', method: 'notifications/initialized' })
  for (const listener of process.listeners('exit')) if (!before.includes(listener)) listener(1)
  await until(() => expect(isRunning(transport.pid)).toBe(false))
})
