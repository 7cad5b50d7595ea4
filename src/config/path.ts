import { resolve } from 'node:path'

/** The config's absolute path. In mode `replay`, `cordis.yml` gives way to the `cordis.snapshot.yml` beside it. */
export function resolveConfigPath(path: string, snapshotMode: string | undefined, cwd: string = process.cwd()): string {
  const absolute = resolve(cwd, path)
  return snapshotMode === 'replay' ? absolute.replace(/cordis\.ya?ml$/, 'cordis.snapshot.yml') : absolute
}

/** The bins' stricter rule: in replay, a config of any name gives way to its snapshot, so that none runs live. */
export function launchConfigPath(path: string, snapshotMode: string | undefined): string {
  const absolute = resolveConfigPath(path, snapshotMode)
  if (snapshotMode !== 'replay' || /\.snapshot\.(?:ya?ml|json)$/.test(absolute)) return absolute
  return absolute.endsWith('.json') ? absolute.replace(/json$/, 'snapshot.json') : `${absolute.replace(/\.ya?ml$/, '')}.snapshot.yml`
}
