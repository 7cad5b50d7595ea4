// Prints the composed tree as YAML that loads again. A comment gives the place of each entry and patch.

import { treeOf } from '../../app/app.ts'
import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import {
  type ComposedEntry,
  composedEntries,
  flattenComposed,
  maskComposed,
} from '../../config/composed.ts'
import { didYouMeanId, findById } from '../../config/ids.ts'
import { readOutline } from '../../config/outline.ts'
import { asItem, indent, valueLines } from '../../edit/write/yaml-text.ts'
import { displayPath, escapeControls, formatPosition } from '../../report/line.ts'
import { isFatal, problem } from '../../report/problem.ts'
import { maskProblem } from '../../report/secrets/redactor.ts'
import { printJson } from './output.ts'
import { describeApp, findForTool, findInFiles } from './resolve.ts'
import { SNAPSHOT_VERSION } from './snapshot.ts'
import { maskerOf } from './tiers/environment.ts'

/** A tree with a fault is printed too, as far as it is known, since that helps to find the fault. */
export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const { evaluated, entry: id, json } = args.flags
  const found = evaluated ? await findForTool(invocation, { withTree: true }) : findInFiles(app)
  const mask = maskerOf(found)
  const outline = readOutline(treeOf(app))
  const { problems } = evaluated ? await describeApp(app, found) : outline
  exit.reporter.problems(problems.map((one) => maskProblem(one, mask)))
  if (!('items' in outline.documents.get(app.config)!)) return STATUS.failure

  let entries = found.tree ?? maskComposed(composedEntries(app.config, outline.entries), mask)
  if (typeof id === 'string') {
    const all = flattenComposed(entries).filter((entry) => entry.id)
    entries = findById(all, id, (entry) => entry.id!.split(':'))
    if (entries.length === 0) {
      const ids = all.map((entry) => entry.id!)
      const details = { message: `no entry has the id "${id}"`, hint: didYouMeanId(id, ids) }
      throw exit.reporter.error([problem('entry-unknown', details)])
    }
  }
  if (json) printJson(proc.stdout, { version: SNAPSHOT_VERSION, entries })
  else proc.stdout.write(`${entries.flatMap(entryLines).join('\n') || '[]'}\n`)
  return problems.some(isFatal) ? STATUS.failure : STATUS.done
}

function entryLines({ source, options, patched, included, entries }: ComposedEntry): string[] {
  const places = new Map(patched.map(({ path, source }) => [JSON.stringify(path), source]))
  const commentOn = (path: readonly string[]): string => {
    const place = places.get(JSON.stringify(path))
    places.delete(JSON.stringify(path))
    return place ? ` ${comment(formatPosition(place))}` : ''
  }
  const body = valueLines(options, [], commentOn)
  if (entries) {
    const head = `config:${entries.length === 0 ? ' []' : ''}${commentOn(['config'])}`
    body.push(head, ...indent(entries.flatMap(entryLines)))
  }
  // The remaining places belong to no line: a patch deleted the value, or changed an include's config.
  const others = Array.from(places, ([path, place]) =>
    comment(`${(JSON.parse(path) as string[]).join('.')}: changed by ${formatPosition(place)}`),
  )
  const origin = formatPosition(source) + (included ? `, includes ${displayPath(included)}` : '')
  return [comment(origin), ...others, ...asItem(body)]
}

function comment(text: string): string {
  return `# ${escapeControls(text)}`
}
