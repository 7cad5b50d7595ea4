import type { Writable } from 'node:stream'
import type { Exit } from '../boot/exit.ts'

export type RealStdout = Writable & { bytesWritten: number; isTTY?: boolean }

/**
 * Sends whatever is written through `console` or `process.stdout` to stderr, and returns the real
 * stdout. It cannot catch `fs.writeSync(1)`, native code, or a child that inherits stdout.
 */
export function guardStdout(
  exit: Exit,
  { stdout, stderr }: Pick<NodeJS.Process, 'stdout' | 'stderr'>,
): RealStdout {
  const { Writable } = process.getBuiltinModule('node:stream')
  const write = stdout.write.bind(stdout)
  const real: RealStdout = Object.assign(
    new Writable({
      write(chunk: Buffer, _encoding, written) {
        real.bytesWritten += chunk.length
        // A failed write is the error of `process.stdout`, where it is already listened for.
        write(chunk, () => written())
      },
    }),
    { bytesWritten: 0 },
  )

  // Always true, because stderr's "drain" would never reach a writer that waits for it on stdout.
  stdout.write = (...args: unknown[]) => {
    stderr.write(...(args as [string]))
    return true
  }
  stdout.end = (...args: unknown[]) => {
    // `end(callback)` has no data.
    const hasData = typeof args[0] === 'string' || args[0] instanceof Uint8Array
    stdout.write(...((hasData ? args : ['', args[0]]) as [string]))
    return stdout
  }
  exit.outputs.realStdout = real
  return real
}
