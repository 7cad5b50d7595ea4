import { ENTRY_KEYS } from '../config/check.ts'
import type { ConfigEntry } from '../config/entry.ts'
import { type Expression, isExpression } from '../config/values.ts'
import type { Failure } from './failure.ts'
import type { Imported } from './import-plugin.ts'

type Evaluate = (expression: Expression) => unknown

/** These do not say that an entry has failed. */
export const SLIP_CODES: readonly string[] = ['export-hidden', 'disabled-by-text', 'config-misplaced']

/** What the loader accepts in an entry, though it is hardly what was meant. */
export function slipsOf(options: ConfigEntry, imported: Imported | undefined, evaluate: Evaluate): Failure[] {
  const hiddenExport = imported && 'warning' in imported ? imported.warning : undefined
  // A group is imported whatever its `disabled` says.
  const switchedOff = !imported || options.group ? disabledByText(options, evaluate) : undefined
  return [hiddenExport, switchedOff, imported && misplacedConfig(options)].filter((slip) => slip !== undefined)
}

/** A variable is always text, so `!!js process.env.OFF` disables the entry when OFF=false. */
function disabledByText({ disabled }: ConfigEntry, evaluate: Evaluate): Failure | undefined {
  if (!isExpression(disabled)) return
  try {
    const value = evaluate(disabled)
    if (typeof value !== 'string' || !/^(?:0|false|no|off)$/i.test(value)) return
    const text = `is disabled, because its expression gives the text "${value}", and any text counts as true`
    return { code: 'disabled-by-text', key: 'disabled', text, hint: `compare it, as in === 'true'` }
  } catch {
    return undefined // That is a failure, and has its own rule.
  }
}

function misplacedConfig(options: ConfigEntry): Failure | undefined {
  if (options.config !== null) return
  // Tools mark their own keys with $ or _.
  const stray = Object.keys(options).find((key) => /^[a-z]/i.test(key) && !ENTRY_KEYS.includes(key))
  if (stray) return { code: 'config-misplaced', text: `has an empty "config", with "${stray}" beside it`, hint: 'indent what belongs under "config:"' }
}
