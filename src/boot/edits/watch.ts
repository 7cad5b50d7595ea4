// Notes what plugins change in a running tree. `review.ts` saves or undoes it, and is imported at
// the first edit.

import type { Entry, EntryTree } from '@cordisjs/plugin-loader'
import type { Context } from 'cordis'
import { type ConfigEntry, isGroup, membersOf, withMembers } from '../../config/entry.ts'
import type { EntryRecord } from '../../diagnose/records/record.ts'
import { problem } from '../../report/problem.ts'
import { markReported } from '../../report/reporter.ts'
import { watchUpdates } from '../../tree/cordis/hooks.ts'
import { isEntryFiber, parentEntryOf } from '../../tree/cordis/internals.ts'
import type { BootParts } from '../../tree/mount.ts'
import type { BootHandle } from '../handle.ts'
import type { Edit, EntryState, SaveEdits } from './edit.ts'

interface EditOptions extends BootParts {
  handle: BootHandle
  save?: SaveEdits
}

export class Edits {
  readonly options: EditOptions
  /** Those that are neither saved nor undone yet, oldest first. */
  pending: Edit[] = []
  /** The tree before the pending edits. Disposal wipes the records, so they are kept then too. */
  recordsBefore?: EntryRecord[]
  recordsAtStop?: EntryRecord[]
  /** The entries that an unsaved edit has started or stopped, as the next start will have them. */
  readonly unsaved = new Map<string, EntryRecord | undefined>()
  /** The entries and reasons of the edits that could not be saved. */
  readonly warned = new Set<string>()
  isUndoing = false
  /** Set during a tree's `update`, to hear of a config that its schema refuses. */
  #updating?: Edit

  constructor(options: EditOptions) {
    this.options = options
    options.handle.on('stopping', () => (this.recordsAtStop = this.recordsBefore && this.records()))
  }

  /** With copies of the options, which an edit changes in place. */
  records(): EntryRecord[] {
    const records = this.options.handle.records()
    for (const record of records)
      record.options &&= Object.create(null, Object.getOwnPropertyDescriptors(record.options))
    return records
  }

  watchFibers(ctx: Context): void {
    watchUpdates(ctx, (fiber, isSaved, update) => {
      const entry = fiber.entry!
      if (!isEntryFiber(fiber) || !(isSaved || this.#updating?.entry === entry)) return update()
      const edit = isSaved ? this.#begin(entry) : this.#updating!
      const notes = this.options.tracker.fibers.get(fiber)
      const running = { ...notes }
      let task: unknown
      try {
        return (task = update())
      } catch (thrown) {
        // cordis checks a config before it touches the plugin, which still runs on the old one.
        edit.error = { thrown: markReported(thrown), notes: notes && { ...notes } }
        Object.assign(Object(notes), { expression: undefined }, running)
        entry.options.config = edit.before!.options.config
        throw thrown
      } finally {
        if (isSaved) this.#add(edit, stateOf(entry), task)
      }
    })
  }

  watchTree(tree: EntryTree): void {
    const own = Object.getPrototypeOf(tree) as EntryTree
    tree.create = (options, parent = null, position) =>
      this.#rejectAloud(() => {
        const target = tree.resolveGroup(parent).tree
        const created = withMembers([options as ConfigEntry])
        // Under an id that is taken, the loader would replace the other entry.
        const other = created
          .map((one) => target.store[target.ensureId(one as never)])
          .find(Boolean)
        if (other) return this.#refuseId(other, options.name)
        this.#noteTree()
        const task = own.create.call(tree, options, parent, position)
        const entry = target.store[created[0]!.id!]!
        const after = { ...stateOf(entry), options: withMembersCopied(created[0]!) }
        return this.#add({ entry, created }, after, task)
      })
    tree.remove = (id) => {
      const edit = this.#throwAloud(() => this.#begin(tree.resolve(id)))
      this.#add(edit, undefined, own.remove.call(tree, id))
    }
    tree.update = (id, options, parent, position) =>
      this.#rejectAloud(() => {
        tree.resolveGroup(parent ?? null)
        const edit = { ...this.#begin(tree.resolve(id)), isMove: parent !== undefined }
        this.#updating = edit
        const task = own.update.call(tree, id, options, parent, position)
        this.#updating = undefined
        return this.#add(edit, stateOf(edit.entry), task)
      })
  }

  /** A plugin may create the same entry at each start, and must not fail once that is saved. */
  #refuseId({ id, options }: Entry, name: string): Promise<string> {
    const error = new Error(`${options.name} already has the id "${options.id}"`)
    if (options.name !== name) throw error
    this.#report(error)
    return Promise.resolve(id)
  }

  /** A web UI does not await its edits, so a wrong id gives a line, and does not end the app. */
  #throwAloud<Result>(call: () => Result): Result {
    try {
      return call()
    } catch (error) {
      throw this.#report(error as Error)
    }
  }

  #rejectAloud<Result>(call: () => Promise<Result>): Promise<Result> {
    const task = new Promise<Result>((resolve) => resolve(this.#throwAloud(call)))
    task.catch(() => {})
    return task
  }

  #report(error: Error): Error {
    const message = `an edit was refused: ${error.message}`
    this.options.reporter.problems([problem('edit-refused', { message })])
    return markReported(error)
  }

  #noteTree(): void {
    this.recordsBefore ??= this.options.handle.phase === 'up' ? this.records() : []
  }

  #begin(entry: Entry): Edit {
    this.#noteTree()
    return { entry, before: stateOf(entry) }
  }

  #add<Task>(edit: Edit, after: EntryState | undefined, task: Task): Task {
    const { handle } = this.options
    edit.after = after
    edit.done = Promise.resolve(task).catch((thrown: unknown) => {
      markReported(thrown)
      // Edits in quick succession share one restart, so its failure is put down to the latest.
      if (this.pending.findLast(({ entry }) => entry === edit.entry) === edit)
        edit.error ??= { thrown }
    })
    // What a plugin mounts beside the config as it starts, it will mount again the next time.
    const isRoutine = handle.phase === 'starting' && !edit.before && !after!.parent
    if (!this.isUndoing && !isRoutine) this.pending.push(edit)
    handle.edits = Promise.all([import('./review.ts'), handle.edits]).then(([{ review }]) =>
      review(this),
    )
    return task
  }
}

function stateOf(entry: Entry): EntryState {
  const [live, parent] = [entry.options as ConfigEntry, parentEntryOf(entry)]
  const siblings = [...entry.parent.data] as ConfigEntry[]
  const group = entry.parent
  return { live, options: { ...live }, group, siblings, parent: parent && stateOf(parent) }
}

/** Later edits change a group's own list. */
function withMembersCopied(entry: ConfigEntry): ConfigEntry {
  return { ...entry, ...(isGroup(entry) && { config: membersOf(entry).map(withMembersCopied) }) }
}
