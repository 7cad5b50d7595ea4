// The official cordis boilerplate lists only plugin-cli-cordis, which boots the real app in another
// context, where we cannot see it fail. So that entry is replaced by an include of the real app.

import type { Problem } from '../report/problem.ts'
import { type ConfigEntry, copyEntries, isMap } from './entry.ts'
import { inside, placeOf, setPlace } from './place.ts'

const CLI = '@cordisjs/plugin-cli'
const BOILERPLATE = '@cordisjs/plugin-cli-cordis'

/** Marks an include that is mounted only once the entries above it have started. */
export const AFTER_PRELUDE = '$afterPrelude'

export function unwrapBoilerplate(entries: ConfigEntry[], problems: Problem[]): ConfigEntry[] {
  const boilerplate = entries.find(({ name, disabled }) => name === BOILERPLATE && !disabled)
  if (!boilerplate || !isMap(boilerplate.config) || boilerplate.config.path === undefined)
    return entries
  const place = placeOf(boilerplate)!
  const { path, prelude } = boilerplate.config
  const app = {
    ...(boilerplate.id && { id: boilerplate.id }),
    name: 'cordis:include',
    [AFTER_PRELUDE]: true,
    config: { path, enableLogs: true },
  }
  setPlace(app, place)
  const preludeEntries = Array.isArray(prelude)
    ? copyEntries(prelude, inside(place, 'config', 'prelude'), problems)
    : []
  return [
    ...preludeEntries,
    app,
    ...otherCommands(entries.filter((entry) => entry !== boilerplate)),
  ]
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
