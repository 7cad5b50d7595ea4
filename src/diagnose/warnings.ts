// What the loader accepts, though it is probably not what the author meant.

import { distinct, type Problem } from '../report/problem.ts'
import type { IgnoredAction } from '../tree/tracker.ts'
import { hasChild } from './failures.ts'
import {
  advise,
  type EntryIdentity,
  type EntryRecord,
  type Failure,
  type Rule,
  warnAbout,
} from './records/record.ts'

export const hiddenExports = warningRule(({ hiddenExport }) => {
  if (!hiddenExport) return
  const text = `exports "${hiddenExport}" by name, but the loader reads only its default export`
  return { code: 'export-hidden', text, hint: `set "${hiddenExport}" on the default export` }
})

export const cordis3Services = warningRule(({ isCordis3Service }) => {
  if (!isCordis3Service) return
  const text = 'extends the Service of cordis 3, which cordis 4 does not start'
  return { code: 'cordis-3-form', text, hint: 'use a version of it that is made for cordis 4' }
})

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

export function ignoredActions(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => {
    const warnings = (subject: string, found: readonly IgnoredAction[] = []): Problem[] =>
      found.map((one) => advise(entry, { ...IGNORED[one], text: subject + IGNORED[one].text }))
    const ofChildren = entry.children.flatMap((child) =>
      warnings(`${hasChild(child.name)} `, child.ignored),
    )
    return entry.failure ? [] : distinct([...warnings('', entry.ignored), ...ofChildren])
  })
}

/** A name that a preview cannot find may be a service by the time the expression runs. */
export const uncertainConfigs = warningRule(({ configFailure }) => {
  if (!configFailure || configFailure.cause instanceof ReferenceError) return
  return {
    ...configFailure,
    isUncertain: true,
    hint: 'that stops the start, unless a plugin that it waits for changes the result',
  }
})

function warningRule(check: (entry: EntryRecord) => Failure | undefined): Rule {
  return (entries) =>
    entries.flatMap((entry) => {
      const warning = check(entry)
      return warning ? [advise(entry, warning)] : []
    })
}

export function checksumsHeldBack(entry: EntryIdentity): Problem {
  return warnAbout(entry, {
    code: 'env-checksum-not-stored',
    text: 'has async work that did not end, so the checksums were not stored',
    hint: 'read the checksum with !!js in the entry that needs it, so that only that entry is awaited',
  })
}
