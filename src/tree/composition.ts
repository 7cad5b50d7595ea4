// The config of one boot, with its includes and patches applied. It is read once before anything
// starts, and each include takes its entries from here as it mounts.

import { isDeepStrictEqual } from 'node:util'
import type { EntryTree } from '@cordisjs/plugin-loader'
import type { ConfigEntry } from '../config/entry.ts'
import { type ComposedFile, composeFile, type Inclusion } from '../config/include.ts'
import { type Outline, readOutline } from '../config/outline.ts'
import { type PlacedPatch, unmatchedPatches } from '../config/patches/patch.ts'
import { readDocument } from '../config/read/document.ts'
import type { TreeSource } from '../config/source.ts'
import {
  condense,
  distinct,
  isFatal,
  isWarning,
  type Problem,
  problemKey,
} from '../report/problem.ts'
import type { Reporter } from '../report/reporter.ts'

export class Composition {
  readonly source: TreeSource
  /** What is wrong with the tree, as far as that is known before it is mounted. */
  readonly problems: Problem[]
  /** Each brings one mounted file up to date. Outer files come first. */
  readonly updaters = new Set<() => Promise<void>>()
  /** What the files said of each running entry, when it was loaded or last saved. */
  readonly loaded = new WeakMap<ConfigEntry, ConfigEntry>()
  outline: Outline
  /** The tree of the app's own config, if its entries stand directly in the loader. */
  rootTree?: EntryTree
  readonly #reporter: Reporter
  /** The patches that have found their entry in a mounted file. */
  readonly #matched = new Set<PlacedPatch>()
  /** Every warning so far, by its key, so that none is given twice. */
  readonly #warnings = new Map<string, Problem>()
  /** The warnings that `finishBoot` will give. After it, a warning is printed at once. */
  #bootWarnings: Problem[] | undefined = []

  constructor(source: TreeSource, reporter: Reporter) {
    this.source = source
    this.outline = readOutline(source)
    this.problems = condense(this.outline.certainProblems)
    this.#noteWarnings(this.outline.certainProblems)
    this.#reporter = reporter
  }

  get warnings(): Problem[] {
    return condense([...this.#warnings.values()])
  }

  /**
   * The entries of a file, or its errors. They are the outline's own, unless an expression or a
   * plugin has changed the inclusion, or `mayHaveChanged` asks for what is on the disk now.
   */
  take(inclusion: Inclusion, mayHaveChanged: boolean): Pick<ComposedFile, 'entries' | 'problems'> {
    const { files, documents } = this.outline
    // A check of unsaved texts (`drafts`) must go on using them. The disk has only the old ones.
    const readsDisk = mayHaveChanged && !this.source.drafts
    const known = readsDisk ? undefined : files.get(inclusion.place)
    const isComposed = known !== undefined && isSameInclusion(known.inclusion, inclusion)
    // The loader changes the entries that it mounts, so they serve only once.
    if (isComposed) files.delete(inclusion.place)
    const { entries, problems, matches } = isComposed
      ? known
      : composeFile(
          inclusion,
          (file) => (readsDisk ? undefined : documents.get(file)) ?? readDocument(file),
        )
    for (const [patch] of matches) this.#matched.add(patch)
    const warnings = this.#noteWarnings(problems)
    if (this.#bootWarnings) for (const warning of warnings) this.#bootWarnings.push(warning)
    else this.#reporter.problems(condense(warnings))
    return { entries, problems: condense(distinct(problems.filter(isFatal))) }
  }

  /** Gives the problems that only the mount could show. From now on, files are read afresh. */
  finishBoot(): Problem[] {
    const bootWarnings = this.#bootWarnings!
    this.#bootWarnings = undefined
    dropFiles(this.outline)
    const unmatched = this.outline.undecided.filter((patch) => !this.#matched.has(patch))
    return condense([...unmatchedPatches(unmatched, () => []), ...bootWarnings])
  }

  /** After a saved edit, so that an include which starts later gets the patches as they are now. */
  reread(): void {
    this.outline = readOutline(this.source)
    dropFiles(this.outline)
  }

  /** Reads every file again, since an edit of one can change what a patch means in another. */
  async reload(): Promise<void> {
    const outline = readOutline(this.source)
    const errors = outline.certainProblems.filter(isFatal)
    if (errors.length > 0) return this.#reporter.problems(condense(errors))
    this.outline = outline
    this.#matched.clear()
    for (const update of Array.from(this.updaters)) {
      // The update of an outer file may have removed this include.
      if (this.updaters.has(update)) await update()
    }
    dropFiles(outline)
  }

  /** Remembers the warnings among `problems`, and returns those that are new. */
  #noteWarnings(problems: readonly Problem[]): Problem[] {
    const warnings = distinct(problems.filter(isWarning))
    const unseen = warnings.filter((warning) => !this.#warnings.has(problemKey(warning)))
    for (const warning of unseen) this.#warnings.set(problemKey(warning), warning)
    return unseen
  }
}

/** Frees the parsed files, so that the next use reads the disk. */
function dropFiles({ files, documents }: Outline): void {
  files.clear()
  documents.clear()
}

function isSameInclusion(a: Inclusion, b: Inclusion): boolean {
  // Node loads its deep comparison on first use, and most starts need none.
  const isSame = (one: unknown, other: unknown): boolean =>
    one === other || isDeepStrictEqual(one, other)
  const isSameChain = a.through.join('\0') === b.through.join('\0')
  const keys = ['file', 'patches', 'initial', 'treePatches'] as const
  return isSameChain && keys.every((key) => isSame(a[key], b[key]))
}
