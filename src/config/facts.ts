// What the environment needs to know about a config, as plain data.

import { statSync } from 'node:fs'
import { attempt } from '../report/cause.ts'
import { mapExpressions, variablesIn } from './entry.ts'
import { readOutline } from './outline.ts'
import type { TreeSource } from './source.ts'

export interface ConfigFacts {
  /** The config, the files that it includes, and its patch files. */
  files: string[]
  /** The `name` of each entry that may be enabled. */
  plugins: string[]
  /** The variables that its `!!js` expressions name. */
  variables: string[]
}

export function readConfigFacts(source: TreeSource): ConfigFacts {
  const facts: ConfigFacts = { files: [], plugins: [], variables: [] }
  // A pipe can be read only once, so it is left for the boot.
  if (!attempt(() => statSync(source.config).isFile())) return facts
  const { documents, entries } = readOutline(source)
  facts.files.push(...documents.keys())
  for (const { options, enabled } of entries) {
    if (enabled !== false) facts.plugins.push(options.name)
    mapExpressions(options, ({ __jsExpr: code }) => facts.variables.push(...variablesIn(code)))
  }
  return facts
}
