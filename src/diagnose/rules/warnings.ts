// What the loader accepts, though it is probably not what the author meant.

import { distinct, type Problem } from '../../report/problem.ts'
import type { IgnoredAction } from '../../tree/tracker.ts'
import { advise, type EntryRecord, type Failure } from '../records/record.ts'
import { hasChild } from './failures.ts'

const IGNORED: Record<IgnoredAction, Failure> = {
  promise: {
    code: 'result-ignored',
    text: 'is a plain function that returns a promise, which cordis does not wait for',
    hint: 'make it an async function',
  },
  disposer: {
    code: 'result-ignored',
    text: 'is a plain function that returns a disposer, which cordis never calls',
    hint: 'make it an arrow function or an async function, or use ctx.effect',
  },
  ready: {
    code: 'cordis-3-form',
    text: 'listens for "ready", an event of cordis 3 that cordis 4 does not emit',
    hint: 'do that work in apply',
  },
  dispose: {
    code: 'cordis-3-form',
    text: 'listens for "dispose", an event of cordis 3 that cordis 4 does not emit',
    hint: 'return the clean-up from ctx.effect',
  },
}

const CORDIS_3_SERVICE: Failure = {
  code: 'cordis-3-form',
  text: 'extends the Service of cordis 3, which cordis 4 does not start',
  hint: 'use a version of it that is made for cordis 4',
}

export function pluginWarnings(entry: EntryRecord): Problem[] {
  const { hiddenExport, isCordis3Service, failure } = entry
  const found: Failure[] = []
  if (hiddenExport) {
    const text = `exports "${hiddenExport}" by name, but the loader reads only its default export`
    found.push({ code: 'export-hidden', text, hint: `set "${hiddenExport}" on the default export` })
  }
  if (!failure) {
    for (const action of entry.ignored ?? []) found.push(IGNORED[action])
    for (const child of entry.children)
      for (const action of child.ignored!)
        found.push({ ...IGNORED[action], text: `${hasChild(child.name)} ${IGNORED[action].text}` })
  }
  if (isCordis3Service) found.push(CORDIS_3_SERVICE)
  return distinct(found.map((warning) => advise(entry, warning)))
}
