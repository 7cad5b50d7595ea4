import { expect, it, onTestFinished } from 'vitest'
import { ProgramTransport } from '../../src/agent/tools/mcp-transports.ts'
import { isRunning, until } from './support.ts'

async function serve(code) {
  const transport = new ProgramTransport({ command: process.execPath, args: ['-e', code] })
  await transport.start()
  onTestFinished(() => transport.close())
  return transport
}

it('outlives a server that has closed its input, and kills it at an exit that cannot wait', async () => {
  const before = process.listeners('exit')
  const transport = await serve(
    "fs.closeSync(0); console.error('closed'); setTimeout(() => {}, 60_000)",
  )
  const { pid } = transport
  await until(() => expect(transport.printed).toContain('closed'))
  await transport.send({ jsonrpc: '2.0', method: 'notifications/initialized' })
  for (const listener of process.listeners('exit')) if (!before.includes(listener)) listener(1)
  await until(() => expect(isRunning(pid)).toBe(false))
})

it('notes an error that comes after the start, as for a missing program on Windows', async () => {
  const transport = await serve('process.stdin.resume()')
  transport['_process'].emit('error', new Error('spawn shop ENOENT'))
  expect(transport.failure).toBe('spawn shop ENOENT')
})
