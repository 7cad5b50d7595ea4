// What the loader accepts, though it is probably not what the author meant.

import { ENTRY_KEYS } from '../../config/check.ts'
import { type EntryRecord, type Failure, type Rule, warnAbout } from './record.ts'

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

/** A name that a preview cannot find may be a service by the time the expression runs. */
export const uncertainConfigs = warningRule(({ configFailure }) => {
  if (!configFailure || configFailure.cause instanceof ReferenceError) return
  return {
    ...configFailure,
    hint: 'that stops the start, unless a plugin that it waits for changes the result',
  }
})

function warningRule(check: (entry: EntryRecord) => Failure | undefined): Rule {
  return (entries) =>
    entries.flatMap((entry) => {
      const warning = check(entry)
      return warning ? [{ ...warnAbout(entry, warning), isAdvice: true }] : []
    })
}
