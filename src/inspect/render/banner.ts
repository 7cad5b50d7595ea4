import { basename } from 'node:path'
import type { Environment } from '../../env/layers.ts'
import type { Settings } from '../../env/settings.ts'
import type { Snapshot } from '../snapshot.ts'
import { overviewRows } from './status.ts'
import { count, tableFor, toned } from './style.ts'
import { tally } from './verdict.ts'

export function renderBanner(snapshot: Snapshot, wanted: Settings['CORDIS_BANNER'], stream: { isTTY?: boolean }, env: Environment): string {
  if (wanted === 'off' || !/^(?:|0|false)$/i.test(env.CI ?? '')) return ''
  const table = tableFor(stream, env)
  if (wanted === 'full' || (wanted === 'auto' && stream.isTTY)) return table(overviewRows(snapshot))
  const { project, git, config, lastBoot, app, problems } = snapshot
  const { name, version, root } = project.value!
  const facts = [
    git.value?.branch && git.value.branch + (git.value.dirty ? ' (dirty)' : ''),
    config.value && count(config.value.entries.length, 'entry', 'entries'),
    lastBoot.value?.ok === false && 'last boot failed',
    app.value && `${app.value.state} at ${app.value.url}`,
    ...tally(problems),
  ]
  return table([[toned('bold', [name?.value ?? basename(root), version?.value].filter(Boolean).join(' ')), facts.filter(Boolean).join(', ')]])
}
