import { dirname } from 'node:path'
import { type App, createApp } from '../../../app/app.ts'
import { originPosition } from '../../../env/layers/layers.ts'
import type { Settings } from '../../../env/settings.ts'
import { listSome } from '../../../report/line.ts'
import { problem, type Problem } from '../../../report/problem.ts'
import type { Environment } from '../../../system/folders.ts'
import { shortFingerprint } from '../../../system/hash.ts'
import { Cache } from '../cache.ts'
import { findInFiles, snapshotOf } from '../resolve.ts'
import type { Snapshot } from '../snapshot.ts'
import { leaseFolder } from '../tiers/app.ts'
import { isExportable } from './names.ts'
import type { Script } from './syntax.ts'

const FORMAT_VERSION = '1'
const OUR_NAMES = ['CORDIS_ROOT', 'CORDIS_URL', 'CORDIS_ENTERED']

export interface Exports {
  snapshot: Snapshot
  script: Script
  banner: Settings['banner']
  /** The variables that were left out, and why. */
  skipped: Problem[]
}

/** Works out what to export, as if an earlier `enter` had never run in this shell. */
export async function enter(app: App): Promise<Exports> {
  const earlier = earlierExports(app.launch)
  const launch = Object.fromEntries(
    Object.entries(app.launch).filter(([name]) => !earlier.includes(name)),
  )
  const freshApp = createApp({ ...app, launch })
  let known!: ReturnType<typeof findInFiles>
  const snapshot = await snapshotOf(freshApp, () => (known = findInFiles(freshApp)))
  const { variables, files, stateDir, settings } = known.env

  // The user's own file is meant for the bin, and not for everything that the shell starts.
  const names = Object.keys(variables).filter(
    (name) =>
      ['project', 'override'].includes(variables[name]!.origin.layer) && !OUR_NAMES.includes(name),
  )
  const unsafe = names.filter((name) => !isExportable(name))
  const safe = names.filter(isExportable)
  const unknown = safe.filter((name) => known.unknownValues?.has(name))
  const exported = safe.filter((name) => !known.unknownValues?.has(name))
  const exports = new Map(exported.map((name) => [name, variables[name]!.value]))
  // In a file a relative path starts from that file. In a shell it would move with the folder.
  if (exports.get('CORDIS_STATE_DIR')) exports.set('CORDIS_STATE_DIR', dirname(stateDir))
  exports.set('CORDIS_ROOT', snapshot.project.value!.root)
  if (snapshot.app.value) exports.set('CORDIS_URL', snapshot.app.value.url)
  exports.set(
    'CORDIS_ENTERED',
    [FORMAT_VERSION, ...[...exports].map(([name, value]) => nameWithHash(name, value))].join(','),
  )

  const skip = (list: string[], why: string): Problem[] => {
    if (list.length === 0) return []
    const position = originPosition(variables[list[0]!]!.origin)
    const message = `not exported, ${why}: ${listSome(list)}`
    return [problem('enter-not-exported', { message, position })]
  }
  const state = [new Cache(app, stateDir).fileOf('declarations'), leaseFolder(stateDir)]
  const watch = [
    ...files,
    ...(snapshot.config.value?.files ?? [app.config]),
    ...app.declarationFiles,
    ...state,
  ]
  return {
    snapshot,
    script: { unset: earlier.filter((name) => !exports.has(name)), exports, watch },
    banner: settings.banner,
    skipped: [
      ...skip(unsafe, 'as a shell cannot safely take the name'),
      ...skip(unknown, 'as the value may need a declared default or a checksum'),
    ],
  }
}

/** The variables that an earlier `enter` exported, and that the user has not changed since. */
function earlierExports(launch: Environment): string[] {
  const [version, ...marks] = launch.CORDIS_ENTERED?.split(',') ?? []
  if (version !== FORMAT_VERSION) return []
  return marks.flatMap((mark) => {
    const name = mark.split(':', 1)[0]!
    return isExportable(name) &&
      Object.hasOwn(launch, name) &&
      mark === nameWithHash(name, launch[name]!)
      ? [name]
      : []
  })
}

/** The hash is very short, since a long one would let a weak password be guessed. */
function nameWithHash(name: string, value: string): string {
  return `${name}:${shortFingerprint(value).slice(-3)}`
}
