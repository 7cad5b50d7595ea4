import { resolveConfigPath } from '../config-path.ts'
import { isReplayConfig } from '../config/path.ts'

/** The bins' stricter rule: in replay, every config gives way to its replay config. */
export function launchConfigPath(path: string, snapshotMode: string | undefined): string {
  const absolute = resolveConfigPath(path, snapshotMode)
  if (snapshotMode !== 'replay' || isReplayConfig(absolute)) return absolute
  return absolute.endsWith('.json')
    ? absolute.replace(/json$/, 'snapshot.json')
    : `${absolute.replace(/\.ya?ml$/, '')}.snapshot.yml`
}
