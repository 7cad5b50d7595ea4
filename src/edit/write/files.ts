// Holds the edited texts of a draft, and writes them.

import { parseDocument } from '../../config/read/document.ts'
import { CONFIG_LIMITS } from '../../config/read/limits.ts'
import { describeCause } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { readFileWithin } from '../../system/read.ts'
import { stampOf, type Written } from '../../system/state.ts'
import {
  type EditableText,
  editableText,
  replaceUserFile,
  withLocks,
} from '../../system/user-file.ts'
import { type Change, changed } from './data.ts'
import { changeText } from './text.ts'

/** Its message is the reason, worded to follow "since". */
export class NotSaved extends Error {}

/** Saving would need a guess, or would overwrite what a person has written. */
export class Conflict extends NotSaved {}

interface EditedFile extends EditableText {
  /** The stamp and the text of the file when it was read. */
  stamp: string
  original: string
  /** What it holds while the other files are written, if it is to be finished last. */
  interim?: string
}

export class EditedFiles {
  readonly #files = new Map<string, EditedFile>()

  /** The files that have changed. */
  texts(): Record<string, string> {
    const edited = [...this.#files].filter(([, { original, text }]) => text !== original)
    return Object.fromEntries(edited.map(([file, { text }]) => [file, text]))
  }

  dataOf(file: string): unknown[] {
    const document = parseDocument(file, this.#open(file).text, true)
    if ('items' in document) return document.items
    throw new NotSaved(`${displayPath(file)} has a fault`)
  }

  change(file: string, change: Change, isPatchFile: boolean): void {
    const opened = this.#open(file)
    const isJson = file.endsWith('.json')
    const wanted = changed(this.dataOf(file), change) as unknown[]
    try {
      opened.text = changeText(opened.text, wanted, isJson)
      // A patch file with no items is left empty, since nothing can be added below `[]`.
      if (isPatchFile && !isJson && wanted.length === 0)
        opened.text = opened.text.replace(/^\[\]/m, '')
    } catch {
      // The parser's message would quote the file.
      throw new NotSaved(`${displayPath(file)} has a layout that only a person can change safely`)
    }
  }

  /** Has the file written as it is now before the others, and with its later changes after them. */
  finishLast(file: string): void {
    this.#open(file).interim = this.#open(file).text
  }

  /** Writes nothing, and returns undefined, if someone else has changed one of them meanwhile. */
  write(): Promise<Written[] | undefined> {
    const files = Object.keys(this.texts())
    return withLocks(files, () => {
      if (files.some((file) => stampOf(file) !== this.#open(file).stamp)) return undefined
      const last = files.filter((file) => this.#open(file).interim !== undefined)
      const first = files.filter((file) => !last.includes(file))
      for (const file of files.length > 1 ? last : [])
        replaceUserFile(file, this.#open(file).encode(this.#open(file).interim!))
      return [...first, ...last].map((file) => {
        const { stamp, text, encode } = this.#open(file)
        replaceUserFile(file, encode(text))
        return { file, from: stamp, to: stampOf(file) }
      })
    }).catch((cause: unknown) => {
      throw new NotSaved(
        `${files.map(displayPath).join(' or ')} cannot be written: ${describeCause(cause)}`,
      )
    })
  }

  #open(file: string): EditedFile {
    if (this.#files.has(file)) return this.#files.get(file)!
    const stamp = stampOf(file)
    const editable = editableText(file, readFileWithin(file, CONFIG_LIMITS.fileBytes))
    if (typeof editable === 'string') throw new NotSaved(editable)
    return this.#files.set(file, { ...editable, stamp, original: editable.text }).get(file)!
  }
}
