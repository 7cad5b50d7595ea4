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
