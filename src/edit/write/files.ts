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
  file: string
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

  valueAt({ file, path }: FileLocation): unknown {
    const document = parseDocument(file, this.#open(file).text, true)
    if ('items' in document) return valueAt(document.items, path)
    throw new NotSaved(`${displayPath(file)} has a fault`)
  }

  change({ file, path }: FileLocation, value: unknown, isPatchFile: boolean): void {
    const opened = this.#open(file)
    const isJson = file.endsWith('.json')
    const wanted = changed(this.valueAt({ file, path: [] }), { path, value }) as unknown[]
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
      const edited = files.map((file) => this.#open(file))
      if (edited.some(({ file, stamp }) => stampOf(file) !== stamp)) return undefined
      const last = edited.filter(({ interim }) => interim !== undefined && files.length > 1)
      for (const { file, encode, interim } of last) replaceUserFile(file, encode(interim!))
      for (const { file, encode, text } of [
        ...edited.filter((one) => !last.includes(one)),
        ...last,
      ])
        replaceUserFile(file, encode(text))
      return edited.map(({ file, stamp }) => ({ file, from: stamp, to: stampOf(file) }))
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
    return this.#files.set(file, { ...editable, file, stamp, original: editable.text }).get(file)!
  }
}
