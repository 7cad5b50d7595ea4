// Saved sessions: one file for each, within limits on their size and number.

import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import type { SessionInfo } from '@agentclientprotocol/sdk'
import { attempt } from '../../report/cause.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'
import { parseJson, readStateFile, writeFileAtomically } from '../../system/state.ts'
import { formatLine, type Line, parseTurns, type SavedTurn } from './saved-turns.ts'

const STORE_LIMITS = {
  /** Past this, a file loses its oldest turns. */
  fileBytes: 16 << 20,
  /** Past either of these, the least recently used sessions are deleted. */
  totalBytes: 256 << 20,
  sessions: 500,
}

/** A title is on the first line of a turn, and so near the start of a file. */
const HEAD_LINES = 10
/** In bytes. A larger file is not read to see whether its session is empty. */
const SMALL = 16 << 10
const TURN_START = '\n{"cordisSession":'
const ID = /^[\da-f-]{36}$/

export class SessionStore {
  readonly #folder: string
  readonly #redactor: Redactor
  readonly #limits: typeof STORE_LIMITS

  constructor(folder: string, redactor: Redactor, limits = STORE_LIMITS) {
    this.#folder = folder
    this.#redactor = redactor
    this.#limits = limits
  }

  /** Writes synchronously, since editors stop an agent with SIGKILL. Throws if it cannot. */
  add(id: string, fields: Line): void {
    // The line end comes first, so that a line which was cut off does not take this one with it.
    const line = `\n${formatLine(fields, this.#redactor)}`
    const { fileBytes } = this.#limits
    const room = fileBytes - Buffer.byteLength(line)
    const file = this.#fileOf(id)!
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 })
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= room) {
      appendFileSync(file, line, { mode: 0o600 })
    } else {
      // Keep only the newer half, so that the next turns can be appended again. The running turn stays.
      const old = Buffer.from(room < 0 ? '' : readStateFile(file, fileBytes))
      const running = line.startsWith(TURN_START) ? old.length : old.lastIndexOf(TURN_START)
      const newerHalf = old.indexOf(TURN_START, old.length - room / 2)
      const kept = old.subarray(newerHalf < 0 ? running : newerHalf)
      if (kept.length > room)
        throw new Error(`it is larger than the limit of ${fileBytes >> 20} MiB`)
      writeFileAtomically(file, String(kept) + line)
    }
    this.#prune(id)
  }

  /** Undefined for a session that is not there. Only the model may get it `withSecrets`. */
  read(id: string, { withSecrets = false } = {}): SavedTurn[] | undefined {
    const file = this.#fileOf(id)
    if (!file || !statSync(file, { throwIfNoEntry: false })) return
    return parseTurns(readStateFile(file, 2 * this.#limits.fileBytes), this.#redactor, withSecrets)
  }

  /** The latest first. A session has no title until it has had a turn. */
  list(): SessionInfo[] {
    return this.#files().flatMap(({ id, file, modifiedAt }) => {
      const { cwd, title } = this.#headOf(file)
      return cwd ? [{ sessionId: id, cwd, title, updatedAt: modifiedAt.toISOString() }] : []
    })
  }

  delete(id: string): void {
    const file = this.#fileOf(id)
    if (file) rmSync(file, { force: true })
  }

  /** An editor begins a session each time that its panel opens, so empty sessions are deleted first. */
  #prune(keptId: string): void {
    const files = this.#files()
    const { sessions, totalBytes } = this.#limits
    let bytes = files.reduce((sum, { size }) => sum + size, 0)
    let excess = files.length - sessions
    if (excess <= 0 && bytes <= totalBytes) return
    const oldestFirst = files.filter(({ id }) => id !== keptId).reverse()
    const empty = oldestFirst.filter(({ file, size }) => size < SMALL && !this.#headOf(file).title)
    for (const { file, size } of new Set([...empty, ...oldestFirst])) {
      if (excess-- <= 0 && bytes <= totalBytes) return
      rmSync(file, { force: true })
      bytes -= size
    }
  }

  #headOf(file: string): Line {
    const texts = readStateFile(file, 2 * this.#limits.fileBytes).split('\n', HEAD_LINES)
    const lines = texts.map((text) => Object(parseJson(text)) as Line).filter(({ cwd }) => cwd)
    return lines.find(({ title }) => title !== undefined) ?? lines[0] ?? {}
  }

  #files(): { id: string; file: string; size: number; modifiedAt: Date }[] {
    const found = (attempt(() => readdirSync(this.#folder)) ?? []).flatMap((name) => {
      const id = basename(name, '.jsonl')
      const file = join(this.#folder, name)
      const stats = file === this.#fileOf(id) && statSync(file, { throwIfNoEntry: false })
      return stats && stats.isFile() ? { id, file, size: stats.size, modifiedAt: stats.mtime } : []
    })
    return found.sort((a, b) => Number(b.modifiedAt) - Number(a.modifiedAt))
  }

  /** The id comes from the client, and must not lead out of the folder. */
  #fileOf(id: string): string | undefined {
    return ID.test(id) ? join(this.#folder, `${id}.jsonl`) : undefined
  }
}
