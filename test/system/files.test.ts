import { execFileSync, spawn } from 'node:child_process'
import { closeSync, openSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { readEnvFile } from '../../src/env/dotenv/parse.ts'
import { isGarbled, readFileWithin, toText } from '../../src/system/read.ts'
import { withLocks } from '../../src/system/user-file.ts'
import { scratch } from '../support/scratch.ts'

const MIB = 1 << 20

describe('toText', () => {
  const TEXT = 'ab “é”'

  it.each([
    ['UTF-8', Buffer.from(TEXT)],
    ['UTF-8 with a byte order mark', Buffer.from(`\ufeff${TEXT}`)],
    ['UTF-16LE', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
  ])('reads %s', (_, bytes) => {
    expect(toText(bytes)).toBe(TEXT)
    expect(isGarbled(toText(bytes))).toBe(false)
  })

  it.each([
    ['Windows-1252', Buffer.from('caf\xe9', 'latin1')],
    ['UTF-16 with no byte order mark', Buffer.from(TEXT, 'utf16le')],
    ['text that an earlier save has spoilt', Buffer.from('caf\ufffd')],
  ])('finds %s garbled', (_, bytes) => {
    expect(isGarbled(toText(bytes))).toBe(true)
  })
})

describe('readFileWithin', () => {
  const pipe = () => {
    const file = join(scratch(), 'pipe')
    execFileSync('mkfifo', [file])
    return file
  }

  it('reads a file of exactly the limit, and refuses one byte more', () => {
    const dir = scratch({ full: Buffer.alloc(MIB), over: Buffer.alloc(MIB + 1) })
    expect(readFileWithin(join(dir, 'full'), MIB).bytes).toHaveLength(MIB)
    expect(readFileWithin(join(dir, 'over'), MIB)).toEqual({
      failure: 'too-large',
      reason: 'is larger than the limit of 1 MiB',
    })
  })

  it.each([
    ['nowhere', 'missing', 'does not exist'],
    ['folder/file/below', 'missing', 'does not exist'],
    ['folder', 'unreadable', 'is a directory'],
    ['dangling', 'unreadable', 'is a link to a file that does not exist'],
    ['loop', 'unreadable', 'cannot be read (ELOOP)'],
  ])('says why %s cannot be read', (name, failure, reason) => {
    const dir = scratch({ 'folder/file': '' })
    symlinkSync('nowhere', join(dir, 'dangling'))
    symlinkSync('loop', join(dir, 'loop'))
    expect(readFileWithin(join(dir, name), MIB)).toMatchObject({ failure, reason })
  })

  it('reads a pipe whose writer is slow', async () => {
    const file = pipe()
    const writer = spawn('sh', [
      '-c',
      'echo; { sleep 0.1; printf a; sleep 0.1; printf b; } > "$0"',
      file,
    ])
    await new Promise((resolve) => writer.stdout.once('data', resolve))
    expect(readFileWithin(file, MIB)).toEqual({ bytes: Buffer.from('ab'), isPipe: true })
  })

  it('gives up on a pipe with no writer', () => {
    expect(readFileWithin(pipe(), MIB).reason).toBe('is a pipe that nothing writes to')
  })

  it('gives up on a pipe whose writer never finishes', () => {
    const file = pipe()
    const writer = openSync(file, 'r+')
    let now = 0
    vi.spyOn(Date, 'now').mockImplementation(() => (now += 4000))
    expect(readFileWithin(file, MIB).reason).toBe('is a pipe whose writer never finished')
    closeSync(writer)
  })
})

it('says why a lock cannot be taken', async () => {
  await expect(withLocks([join(scratch(), 'x'.repeat(252))], () => {})).rejects.toThrow(
    'ENAMETOOLONG',
  )
})

it('takes a .env that was not granted for a missing one', () => {
  const file = join(scratch({ '.env': 'A=1' }), '.env')
  process.permission = { has: () => false }
  const read = readEnvFile(file)
  delete process.permission
  expect(read.failure).toBe('missing')
})
