import { resolve } from 'node:path'

/**
 * The config's absolute path. In mode `replay`, a name that ends in `cordis.yml` gives way to the
 * one beside it that ends in `cordis.snapshot.yml`.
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
