import { resolve } from 'node:path'

/**
 * The config's absolute path. In mode `replay`, `cordis.yml` gives way to the `cordis.snapshot.yml`
 * beside it.
 */
export function resolveConfigPath(
  path: string,
  snapshotMode: string | undefined,
  cwd: string = process.cwd(),
): string {
  const absolute = resolve(cwd, path)
  return snapshotMode === 'replay'
    ? absolute.replace(/cordis\.ya?ml$/, 'cordis.snapshot.yml')
    : absolute
}

/** The bins' stricter rule: in replay, every config gives way to its replay config. */
export function launchConfigPath(path: string, snapshotMode: string | undefined): string {
  const absolute = resolveConfigPath(path, snapshotMode)
  if (snapshotMode !== 'replay' || /\.snapshot\.(?:ya?ml|json)$/.test(absolute)) return absolute
  return absolute.endsWith('.json')
    ? absolute.replace(/json$/, 'snapshot.json')
    : `${absolute.replace(/\.ya?ml$/, '')}.snapshot.yml`
}
