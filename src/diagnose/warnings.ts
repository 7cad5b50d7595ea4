// What the loader accepts, though it is probably not what the author meant.

import { ENTRY_KEYS } from '../config/check.ts'
import { positionOf } from '../config/place.ts'
import { distinct, type Problem } from '../report/problem.ts'
import { hasChild } from './failures.ts'
import {
  advise,
  type EntryIdentity,
  type EntryRecord,
  type Failure,
  type Oddity,
  type Rule,
  warnAbout,
} from './record.ts'

export const hiddenExports = warningRule(({ hiddenExport }) => {
  if (!hiddenExport) return
  const text = `exports "${hiddenExport}" by name, but the loader reads only its default export`
  return { code: 'export-hidden', text, hint: `set "${hiddenExport}" on the default export` }
})

/** A variable is always text, so `!!js process.env.OFF` disables the entry when OFF=false. */
export const disabledByText = warningRule(({ disabledBy }) => {
  if (typeof disabledBy !== 'string' || !/^(?:0|false|no|off)$/i.test(disabledBy)) return
  const text = `is disabled, because its expression gives the text "${disabledBy}", and any text counts as true`
  return { code: 'disabled-by-text', key: 'disabled', text, hint: `compare it, as in === 'true'` }
})

export const disabledByObject = warningRule(({ disabledBy }) => {
  const isPromise = disabledBy instanceof Promise
  if (!isPromise && typeof disabledBy !== 'function') return
  return {
    code: 'disabled-by-object',
    key: 'disabled',
    text: `is disabled, because its expression gives a ${isPromise ? 'promise' : 'function'}, which counts as true`,
    hint: isPromise ? 'the loader does not await it, so give true or false' : 'call it',
  }
})

export const cordis3Services = warningRule(({ isCordis3Service }) => {
  if (!isCordis3Service) return
  const text = 'extends the Service of cordis 3, which cordis 4 does not start'
  return { code: 'cordis-3-form', text, hint: 'use a version of it that is made for cordis 4' }
})

export const unsavedUpdates = warningRule(({ hasUpdatedItself }) => {
  if (!hasUpdatedItself) return
  const text = 'changed its own config, which is not saved and is lost at the next start'
  return { code: 'config-not-saved', text, hint: 'make the change in the file too' }
})

const ODDITIES: Record<Oddity, Failure> = {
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

export function oddities(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => {
    const warnings = (subject: string, found: readonly Oddity[] = []): Problem[] =>
      found.map((one) => advise(entry, { ...ODDITIES[one], text: subject + ODDITIES[one].text }))
    const ofChildren = entry.children.flatMap((child) =>
      warnings(`${hasChild(child.name)} `, child.oddities),
    )
    return entry.failure ? [] : distinct([...warnings('', entry.oddities), ...ofChildren])
  })
}

export const misplacedConfigs = warningRule(({ options, wasImported }) => {
  if (!wasImported || options?.config !== null) return
  // Tools mark their own keys with $ or _.
  const stray = Object.keys(options).find((key) => /^[a-z]/i.test(key) && !ENTRY_KEYS.includes(key))
  if (!stray) return
  return {
    code: 'config-misplaced',
    text: `has an empty "config", with "${stray}" beside it`,
    hint: 'indent what belongs under "config:"',
  }
})

export function misplacedPatchKeys(entries: readonly EntryRecord[]): Problem[] {
  const isStray = (key: string): boolean =>
    /^[a-z]/i.test(key) && key !== 'label' && !ENTRY_KEYS.includes(key)
  return entries.flatMap((entry) => {
    const stray = entry.patched?.find(({ path }) => isStray(path[0]!))
    if (!stray) return []
    // With no space after its colon, a key holds its value, which may be a secret.
    const [key] = stray.path[0]!.split(':')
    const text = `gets the key "${key}" from a patch, which the loader ignores`
    const hint = 'put a setting under "merge:"'
    return [
      {
        ...advise(entry, { code: 'config-misplaced', text, hint }),
        position: positionOf(stray.value),
      },
    ]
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
