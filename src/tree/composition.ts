import type { Layer, TreeSource } from '../config/layers.ts'
import { type Outline, readOutline } from '../config/outline.ts'
import { unmatchedPatch } from '../config/patch.ts'
import { distinct, isFatal, type Problem } from '../report/problem.ts'
import type { Reporter } from '../report/reporter.ts'

/** The layers of a running tree, which all of its files share. */
export class Composition {
  readonly source: TreeSource
  /** The layers that have found their entry in a mounted file. */
  readonly matched = new Set<Layer>()
  /** Each brings one mounted file up to date. */
  readonly refreshers = new Set<() => Promise<void>>()
  outline: Outline
  readonly #reporter: Reporter

  constructor(source: TreeSource, outline: Outline, reporter: Reporter) {
    this.source = source
    this.outline = outline
    this.#reporter = reporter
  }

  /** The layers that only a boot could show to match nothing. */
  unmatched(): Problem[] {
    const left = this.outline.undecided.filter((layer) => !this.matched.has(layer))
    return left.map((layer) => unmatchedPatch(layer, []))
  }

  /** Reads every file again, since an edit of one can change what a layer means in another. */
  async reload(): Promise<void> {
    const outline = readOutline(this.source)
    outline.documents.clear()
    const faults = outline.problems.filter(isFatal)
    if (faults.length > 0) return this.#reporter.problems(distinct(faults))
    this.outline = outline
    for (const refresh of Array.from(this.refreshers))
      if (this.refreshers.has(refresh)) await refresh()
  }
}
