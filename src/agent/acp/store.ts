// Saved sessions: one file for each, within limits on their size and number.

import {
  appendFileSync,
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  statSync,
} from 'node:fs'
import { join } from 'node:path'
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

/** Enough for the first line of a file, and the start of the second. */
const HEAD_BYTES = 16 << 10
/** A line's folder and title come before its turn, so that `list` can skip the turn. */
const LINE_HEAD =
  /^(\{"cordisSession":\d+,"cwd":"(?:[^"\\\n]|\\.)*"(?:,"title":"(?:[^"\\\n]|\\.)*")?)/gm
const TURN_START = '\n{"cordisSession":'
const FILE_NAME = /^([\da-f-]{36})\.jsonl$/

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
      const heads = Array.from(
        readHead(file).matchAll(LINE_HEAD),
        ([, head]) => Object(parseJson(`${head}}`)) as Line,
      )
      const { cwd, title } = heads.find((head) => head.title !== undefined) ?? heads[0] ?? {}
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
    const empty = oldestFirst.filter(({ file }) => !readHead(file).includes('"title":'))
    for (const { file, size } of new Set([...empty, ...oldestFirst])) {
      if (excess-- <= 0 && bytes <= totalBytes) return
      rmSync(file, { force: true })
      bytes -= size
    }
  }

  #files(): { id: string; file: string; size: number; modifiedAt: Date }[] {
    const found = (attempt(() => readdirSync(this.#folder)) ?? []).flatMap((name) => {
      const file = join(this.#folder, name)
      const stats = FILE_NAME.test(name) && statSync(file, { throwIfNoEntry: false })
      return stats && stats.isFile()
        ? [{ id: FILE_NAME.exec(name)![1]!, file, size: stats.size, modifiedAt: stats.mtime }]
        : []
    })
    return found.sort((a, b) => Number(b.modifiedAt) - Number(a.modifiedAt))
  }

  /** The id comes from the client, and must not lead out of the folder. */
  #fileOf(id: string): string | undefined {
    return FILE_NAME.test(`${id}.jsonl`) ? join(this.#folder, `${id}.jsonl`) : undefined
  }
}

function readHead(file: string): string {
  const bytes = Buffer.alloc(HEAD_BYTES)
  attempt(() => {
    const fd = openSync(file, 'r')
    readSync(fd, bytes)
    closeSync(fd)
  })
  return String(bytes)
}
