// Notes what plugins change in a running tree. What becomes of an edit is decided in `conclude.ts`,
// which is imported at the first one.

import type { Entry, EntryTree } from '@cordisjs/plugin-loader'
import type { Context } from 'cordis'
import { type ConfigEntry, isGroup, membersOf } from '../../config/entry.ts'
import { hasFailed, refusedEdit } from '../../diagnose/rules/edits.ts'
import { attempt } from '../../report/cause.ts'
import { markReported } from '../../report/reporter.ts'
import { watchUpdates } from '../../tree/cordis/hooks.ts'
import { parentEntryOf, isEntryFiber } from '../../tree/cordis/internals.ts'
import { type Edit, type EditOptions, type EditQueue, type EntryState, ownKeysOf } from './edit.ts'

type Editable = Pick<EntryTree, 'create' | 'update' | 'remove'>

export class Edits implements EditQueue {
  readonly pending: Edit[] = []
  readonly warned = new WeakSet<Entry>()
  readonly options: EditOptions
  /** Set during a tree's `update`, to hear of a config that its schema refuses. */
  #onInvalid?: (thrown: unknown) => void
  #isOwnEdit = false

  constructor(options: EditOptions) {
    this.options = options
  }

  watchFibers(ctx: Context): void {
    watchUpdates(ctx, (fiber, isSaved, update) => {
      if (!isEntryFiber(fiber) || !(isSaved || this.#onInvalid)) return update()
      const entry = fiber.entry!
      const before = isSaved ? this.#begin(entry) : undefined
      const notes = this.options.tracker.fibers.get(fiber)
      const running = { ...notes }
      try {
        const task = update()
        if (before) this.#follow({ ...before, after: stateOf(entry) }, task)
        return task
      } catch (thrown) {
        // cordis checks a config before it touches the running plugin.
        this.options.reporter.problems([refusedEdit(entry, this.options.tracker, thrown)])
        Object.assign(Object(notes), { expression: undefined }, running)
        markReported(thrown)
        this.#onInvalid?.(thrown)
        throw thrown
      }
    })
  }

  watchTree(tree: EntryTree): void {
    const own = Object.getPrototypeOf(tree) as Editable
    const watched: Editable = {
      create: (options, parent, position) => {
        const task = own.create.call(tree, options, parent, position)
        const entry = attempt(
          () => tree.resolveGroup(parent ?? null).tree.store[(options as ConfigEntry).id!],
        )
        if (!entry) return task
        const { after, next } = placedState(entry)
        this.#follow(
          {
            entry,
            wasFailed: false,
            after: { ...after!, options: withMembersCopied(after!.options) },
            next,
          },
          task,
        )
        return task
      },
      remove: (id) => {
        const before = this.#begin(tree.resolve(id))
        own.remove.call(tree, id)
        this.#follow(before)
      },
      update: (id, options, parent, position) => {
        const entry = attempt(() => tree.resolve(id))
        if (!entry) return own.update.call(tree, id, options)
        const before = this.#begin(entry)
        let isInvalid = false
        this.#onInvalid = () => (isInvalid = true)
        const task = own.update.call(tree, id, options, parent, position)
        this.#onInvalid = undefined
        const edit = { ...before, ...placedState(entry), isMove: parent !== undefined }
        if (isInvalid) {
          // The plugin still runs on this, and so needs no restart.
          entry.options.config = before.before!.options.config
          void Promise.allSettled([task, this.undo(edit)])
        } else {
          this.#follow(edit, task)
        }
        return task
      },
    }
    Object.assign(tree, watched)
  }

  undo({ entry, before, after, isMove }: Omit<Edit, 'done'>): Promise<void> | void {
    const { loader } = this.options.tracker.ctx
    this.#isOwnEdit = true
    try {
      if (!before) return loader.remove(entry.id)
      const { options, holder, position } = before
      const added = Object.fromEntries(Object.keys(after!.options).map((key) => [key, null]))
      const parent = isMove ? idPath(holder) : undefined
      return loader.update(entry.id, { ...added, ...options } as never, parent, position)
    } finally {
      this.#isOwnEdit = false
    }
  }

  #begin(entry: Entry): Omit<Edit, 'done'> {
    return { entry, before: stateOf(entry), wasFailed: hasFailed(entry, this.options.tracker) }
  }

  #follow(change: Omit<Edit, 'done'>, task?: unknown): void {
    const done = Promise.resolve(task).then(
      () => undefined,
      (thrown: unknown) => ({ thrown: markReported(thrown) }),
    )
    if (this.#isOwnEdit) return
    const edit = { ...change, done }
    this.pending.push(edit)
    const { handle } = this.options
    const isDuringBoot = handle.phase === 'starting'
    handle.edits = Promise.all([import('./conclude.ts'), handle.edits]).then(
      async ([{ conclude }]) => {
        await conclude(edit, this, isDuringBoot)
        this.pending.shift()
      },
    )
  }
}

function stateOf(entry: Entry): EntryState {
  const { isDeepStrictEqual } = process.getBuiltinModule('node:util')
  const options = { ...entry.options } as ConfigEntry
  const position = entry.parent.data.indexOf(entry.options)
  const earlier = ownKeysOf(options).id
    ? []
    : (entry.parent.data.slice(0, position) as ConfigEntry[])
  const equal = earlier.filter((other) => isDeepStrictEqual(ownKeysOf(other), ownKeysOf(options)))
  const holder = parentEntryOf(entry)
  return { options, position, equalEntriesBefore: equal.length, holder: holder && stateOf(holder) }
}

/** Later edits change a group's own list. */
function withMembersCopied(entry: ConfigEntry): ConfigEntry {
  return { ...entry, ...(isGroup(entry) && { config: membersOf(entry).map(withMembersCopied) }) }
}

function placedState(entry: Entry): Pick<Edit, 'after' | 'next'> {
  const after = stateOf(entry)
  const next = entry.parent.tree.store[entry.parent.data[after.position + 1]?.id ?? '']
  return { after, next: next && stateOf(next) }
}

/** The loader's id of an entry. Those in a group have no part for the group. */
function idPath(state: EntryState | undefined, isInner = false): string | null {
  if (!state) return null
  const own = isInner && isGroup(state.options) ? null : state.options.id
  return [idPath(state.holder, true), own].filter(Boolean).join(':')
}
