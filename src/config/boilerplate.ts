// The official cordis boilerplate. Its cordis.yml holds only a command line, which boots the real
// app in another context, out of our sight. So that app is put in the launcher's place.

import type { Problem } from '../report/problem.ts'
import { type ConfigEntry, copyEntries, isMap } from './entry.ts'
import { inside, placeOf, setPlace } from './place.ts'

const CLI = '@cordisjs/plugin-cli'
const LAUNCHER = '@cordisjs/plugin-cli-cordis'

/** Marks an include that is mounted only once the entries above it have started. */
export const AFTER_PRELUDE = '$afterPrelude'

export function replaceLauncher(entries: ConfigEntry[], problems: Problem[]): ConfigEntry[] {
  const launcher = entries.find(({ name, disabled }) => name === LAUNCHER && !disabled)
  if (!launcher || !isMap(launcher.config) || launcher.config.path === undefined) return entries
  const place = placeOf(launcher)!
  const { path, prelude } = launcher.config
  const app = {
    ...(launcher.id && { id: launcher.id }),
    name: 'cordis:include',
    [AFTER_PRELUDE]: true,
    config: { path, enableLogs: true },
  }
  setPlace(app, place)
  const first = Array.isArray(prelude)
    ? copyEntries(prelude, inside(place, 'config', 'prelude'), problems)
    : []
  return [...first, app, ...otherCommands(entries.filter((entry) => entry !== launcher))]
}

/** plugin-cli exits 1 when it is given no command, so it runs only for arguments after `--`. */
function otherCommands(entries: ConfigEntry[]): ConfigEntry[] {
  if (entries.every(({ name }) => name === CLI)) return []
  for (const entry of entries) {
    if (entry.name === CLI) entry.disabled ||= { __jsExpr: 'process.argv.length <= 2' }
    else entry.mayWait = true
  }
  return entries
}
