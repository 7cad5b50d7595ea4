// Holds the edited texts of a draft, and writes them.

import type { KeyPath } from '../../config/place.ts'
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
import { changed, valueAt } from './data.ts'
import { changeText } from './text.ts'

/** Its message is the reason, worded to follow "since". */
export class NotSaved extends Error {}

/** Saving would need a guess, or would overwrite what a person has written. */
export class Conflict extends NotSaved {}

/** A value in a file. */
export interface FileLocation {
  file: string
  path: KeyPath
}

interface EditedFile extends EditableText {
  /** The stamp and the text of the file when it was read. */
  stamp: string
  original: string
}

export class EditedFiles {
  readonly #files = new Map<string, EditedFile>()
  /** What the files that are finished last hold while the others are written. */
  readonly #interim = new Map<string, string>()

  /** The files that have changed. */
  texts(): Record<string, string> {
    const edited = [...this.#files].filter(([, { original, text }]) => text !== original)
    return Object.fromEntries(edited.map(([file, { text }]) => [file, text]))
  }

  valueAt({ file, path }: FileLocation): unknown {
    const document = parseDocument(file, this.#open(file).text, true)
    if ('items' in document) return valueAt(document.items, path)
    throw new NotSaved(`${displayPath(file)} has a fault`)
  }

  change({ file, path }: FileLocation, value: unknown): void {
    const opened = this.#open(file)
    const wanted = changed(this.valueAt({ file, path: [] }), { path, value }) as unknown[]
    try {
      opened.text = changeText(opened.text, wanted, file.endsWith('.json'))
      // A patch file with no items is left empty, since nothing can be added below `[]`.
      if (wanted.length === 0 && /\.patch\.ya?ml$/.test(file))
        opened.text = opened.text.replace(/^\[\]/m, '')
    } catch {
      // The parser's message would quote the file.
      throw new NotSaved(`${displayPath(file)} cannot be changed safely; edit it by hand`)
    }
  }

  /** Has the file written as it is now before the others, and with its later changes after them. */
  finishLast(file: string): void {
    this.#interim.set(file, this.#open(file).text)
  }

  /** Writes nothing, and returns undefined, if someone else has changed one of them meanwhile. */
  write(): Promise<Written[] | undefined> {
    const texts = Object.entries(this.texts())
    const files = texts.map(([file]) => file)
    const last = texts.filter(([file]) => this.#interim.has(file))
    const first = texts.filter(([file]) => !this.#interim.has(file))
    const steps = files.length > 1 ? [...this.#interim, ...first, ...last] : texts
    return withLocks(files, () => {
      if (files.some((file) => stampOf(file) !== this.#open(file).stamp)) return undefined
      for (const [file, text] of steps) replaceUserFile(file, this.#open(file).encode(text))
      return files.map((file) => ({ file, from: this.#open(file).stamp, to: stampOf(file) }))
    }).catch((cause: unknown) => {
      const names = files.map(displayPath).join(' or ')
      throw new NotSaved(`${names} cannot be written: ${describeCause(cause)}`)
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
