// Saved sessions: one file for each, with one line of JSON for each turn. Every line stands alone,
// so a damaged one costs only its own turn.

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
import { attempt } from '../../report/cause.ts'
import { mapSecrets } from '../../report/secrets/data.ts'
import { isPlainWord, MASK } from '../../report/secrets/names.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'
import type { Environment } from '../../system/folders.ts'
import { parseJson, readStateFile, writeFileAtomically } from '../../system/state.ts'
import type { Message } from '../contracts.ts'
import type { EndedTurn } from '../conversation.ts'
import { areUpdates } from '../recording/format.ts'

const VERSION = 1

export const STORE_LIMITS = {
  /** Past this, a file loses its oldest turns. */
  fileBytes: 16 << 20,
  /** Past either of these, the least recently used sessions are deleted. */
  totalBytes: 256 << 20,
  sessions: 500,
}

const TITLE_LENGTH = 80
/** Enough for the first line of a file, and the start of the second. */
const HEAD_BYTES = 16 << 10
/** A line's folder and title come before its turn, so that `list` can skip the turn. */
const LINE_HEAD =
  /^(\{"cordisSession":\d+,"cwd":"(?:[^"\\\n]|\\.)*"(?:,"title":"(?:[^"\\\n]|\\.)*")?)/gm
const FILE_NAME = /^([\da-f-]{36})\.jsonl$/

/**
 * A placeholder such as `OPENAI_API_KEY=ollama` is also an ordinary word, which a reopened session
 * needs back. It is saved as its variable and its length. `***{}` stands for a written `***{`.
 */
const SAVED_WORD = /\*\*\*\{(?:(\w+):(\d+))?\}/g

export type SavedTurn = Pick<EndedTurn, 'prompt' | 'updates' | 'exchange'>

interface SavedLine {
  cordisSession: number
  cwd: string
  title?: string
  /** The line that is written as a session begins has none. */
  turn?: SavedTurn
}

export interface SavedSession {
  sessionId: string
  cwd: string
  /** Absent until it has had a turn. */
  title?: string
  updatedAt: string
}

export class SessionStore {
  readonly #folder: string
  readonly #redactor: Redactor
  readonly #limits: typeof STORE_LIMITS
  readonly #env: Environment

  constructor(folder: string, redactor: Redactor, limits = STORE_LIMITS, env: Environment = {}) {
    this.#env = env
    this.#folder = folder
    this.#redactor = redactor
    this.#limits = limits
  }

  /** Writes synchronously, since editors stop an agent with SIGKILL. Throws if it cannot. */
  add(id: string, cwd: string, ended?: SavedTurn): void {
    const saved: SavedLine = { cordisSession: VERSION, cwd }
    if (ended) {
      const { prompt, updates, exchange } = ended
      saved.title = this.#redactor.mask(prompt.trim().split('\n', 1)[0]!).slice(0, TITLE_LENGTH)
      saved.turn = mapTexts({ prompt, updates, exchange }, this.#secretMasker())
    }
    // The line end comes first, so that a line which was cut off does not take this one with it.
    const line = `\n${JSON.stringify(saved)}`
    const { fileBytes } = this.#limits
    const bytes = Buffer.byteLength(line)
    if (bytes > fileBytes) throw new Error(`it is larger than the limit of ${fileBytes >> 20} MiB`)
    const file = this.#fileOf(id)!
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 })
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0
    if (size + bytes <= fileBytes) {
      appendFileSync(file, line, { mode: 0o600 })
    } else {
      // Keep only the newer half, so that the next turns can be appended again.
      const old = Buffer.from(readStateFile(file, fileBytes))
      const from = old.indexOf('\n', old.length - (fileBytes - bytes) / 2)
      writeFileAtomically(file, (from < 0 ? '' : String(old.subarray(from))) + line)
    }
    this.#prune(id)
  }

  /** Undefined for a session that is not there. */
  read(id: string): SavedTurn[] | undefined {
    const file = this.#fileOf(id)
    if (!file || !statSync(file, { throwIfNoEntry: false })) return
    const lines = readStateFile(file, 2 * this.#limits.fileBytes)
      .split('\n')
      .map((line) => Object(parseJson(line)) as SavedLine)
    if (lines.some(({ cordisSession }) => cordisSession > VERSION))
      throw new Error('a later release has saved this session; upgrade cordis-boot')
    return lines.flatMap(({ turn }) =>
      attempt(() => isValidTurn(turn!))
        ? [mapTexts(turn!, (text) => this.#restoreWords(text))]
        : [],
    )
  }

  /** The latest first. */
  list(): SavedSession[] {
    return this.#files().flatMap(({ id, file, modifiedAt }) => {
      const heads = Array.from(
        readHead(file).matchAll(LINE_HEAD),
        ([, head]) => Object(parseJson(`${head}}`)) as SavedLine,
      )
      const { cwd, title } = heads.find((head) => head.title !== undefined) ?? heads[0] ?? {}
      return cwd ? [{ sessionId: id, cwd, title, updatedAt: modifiedAt.toISOString() }] : []
    })
  }

  delete(id: string): void {
    const file = this.#fileOf(id)
    if (file) rmSync(file, { force: true })
  }

  #secretMasker(): (text: string) => string {
    const mask = this.#redactor.exactMasker()
    const names = new Map<string, string>()
    for (const [name, value = ''] of Object.entries(this.#env))
      if (isPlainWord(value) && mask(value) !== value) names.set(value, name)
    const saveWord = (word: string): string =>
      names.has(word) ? `***{${names.get(word)}:${word.length}}` : word
    return (text) => mask(text.replaceAll('***{', '***{}').replace(/\b[a-z]+\b/g, saveWord))
  }

  /** If the variable now holds a real secret in place of the word, the text stays masked. */
  #restoreWords(text: string): string {
    return text.replace(SAVED_WORD, (_, name?: string, length?: string) => {
      if (!name) return '***{'
      const word = String(this.#env[name])
      return isPlainWord(word) && this.#env[name]?.length === Number(length) ? word : MASK
    })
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

function mapTexts(turn: SavedTurn, change: (text: string) => string): SavedTurn {
  return mapSecrets(turn, (value) =>
    typeof value === 'string' ? change(value) : value,
  ) as SavedTurn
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

/** Returns false, or throws, for a damaged line that is still JSON. */
function isValidTurn({ prompt, updates, exchange }: SavedTurn): boolean {
  const textsOf = ({ content, steps = [] }: Message): unknown[] => [
    content,
    ...steps.flatMap(({ calls }) =>
      calls.flatMap((call) => [call.id, call.name, call.arguments, call.result]),
    ),
  ]
  const texts = exchange ? [...textsOf(exchange[0]), ...textsOf(exchange[1])] : []
  return areUpdates(updates) && [prompt, ...texts].every((text) => typeof text === 'string')
}
