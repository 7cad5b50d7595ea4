import { dirname, join } from 'node:path'
import { cordisProblem, installedVersion } from '../../boot/cordis-version.ts'
import type { Preview } from '../../boot/preview.ts'
import { stallOf } from '../../boot/settle.ts'
import { waitFor } from '../../boot/wait.ts'
import { replaceEnvironment } from '../../env/apply.ts'
import type { EnvDeclarations } from '../../env/define.ts'
import { gatherEnv } from '../../env/gather.ts'
import { declarationPaths, importDeclarations } from '../../env/import-declarations.ts'
import { protectSecrets } from '../../env/load.ts'
import type { BootError } from '../../report/boot-error.ts'
import { isFatal, type Problem } from '../../report/problem.ts'
import { Cache } from '../cache.ts'
import type { Findings } from '../resolve.ts'
import { type Entry, resolved, unavailable, UNREADABLE } from '../snapshot.ts'
import { declarationsTier } from '../tiers/declarations.ts'
import { entriesOf } from '../tiers/entries.ts'
import { maskerOf } from '../tiers/environment.ts'
import { projectManifest } from '../tiers/project.ts'
import type { Job, Step } from './job.ts'
import { loadedFiles } from './loaded-files.ts'
import { rehearse } from './rehearse.ts'

const DECLARATIONS_MS = 30_000
/** After a boot, an import that is still unfinished has been waited for already. */
const AFTER_BOOT_MS = 1000
/** An install changes one of these, which saves stamping every file in node_modules. */
const INSTALL_FILES = ['package.json', 'package-lock.json', 'pnpm-lock.yaml', 'yarn.lock', 'node_modules/.package-lock.json']

/** Runs project code, and applies the environment to this process, which should therefore be one of its own. */
export async function findFull(job: Job, announce: (step: Step) => void): Promise<Findings> {
  const { config } = job
  const began = Date.now()
  const { declared, problem } = await declarationsOf(job, announce)
  const env = gatherEnv({ ...job, declarations: declared })
  protectSecrets(env)
  const cache = new Cache(env.stateDir, job.writesCache ? began : undefined)
  if (problem) {
    // With no defaults and no list of secrets, what the plugins did would be neither true nor safe to tell.
    const lost = unavailable('the declarations failed to load')
    return { env, cache, declarations: lost, plugins: lost, moreProblems: [problem] }
  }

  const installFiles = INSTALL_FILES.map((name) => join(dirname(projectManifest(config) ?? config), name))
  const declarationFiles = [...declarationPaths(config), ...await loadedFiles()]
  const found: Findings = { env, cache, declarations: declarationsTier(config, declared), fields: declared?.variables ?? {} }
  cache.write('declarations', found.declarations, [...declarationFiles, ...installFiles])
  if (job.depth === 'declarations') return found

  replaceEnvironment(env.values)
  const timeout = job.timeout ?? env.settings.CORDIS_BOOT_TIMEOUT_MS
  const boots = job.depth === 'boot' && !env.problems.some(isFatal)
  announce({ doing: boots ? 'booting' : 'importing the plugins', ms: timeout })
  const rehearsal = boots ? await rehearse(job, env, timeout) : undefined
  let preview: Preview
  try {
    preview = await (await import('../../boot/preview.ts')).previewBoot(config, rehearsal ? AFTER_BOOT_MS : timeout)
  } catch (error) {
    return { ...found, plugins: unavailable('cordis failed to import'), treeProblems: [cordisProblem(error, installedVersion('cordis'))] }
  }

  const mask = maskerOf(found)
  const entries = entriesOf(preview.records, mask)
  const modules = (await loadedFiles()).filter((file) => !declarationPaths(config).includes(file))
  const pluginFiles = [...preview.outline.documents.keys(), ...modules, ...entries.flatMap(filesOf), ...installFiles]
  const plugins = 'items' in preview.outline.documents.get(config)! ? resolved({ file: config }, { entries }) : UNREADABLE
  if (plugins.value) cache.write('plugins', plugins, pluginFiles, env.mode)
  if (!rehearsal) return { ...found, plugins, treeProblems: preview.problems }

  const { at, ms, records, problems } = rehearsal
  const lastBoot = resolved({ command: 'cordis-boot check --boot' }, { at, ok: !problems.some(isFatal), ms, entries: entriesOf(records, mask) })
  cache.write('lastBoot', lastBoot, [...pluginFiles, ...declarationFiles, ...env.files], env.mode)
  return { ...found, plugins, lastBoot, treeProblems: problems }
}

async function declarationsOf(job: Job, announce: (step: Step) => void): Promise<{ declared?: EnvDeclarations; problem?: Problem }> {
  const { config, binName, launch, timeout } = job
  const ms = timeout ?? (Number(launch.CORDIS_BOOT_TIMEOUT_MS) || DECLARATIONS_MS)
  announce({ doing: 'importing the declarations', ms })
  const importing = importDeclarations(config, binName).then((declared) => ({ declared }), (error: BootError) => ({ problem: error.problems[0] }))
  const end = await waitFor(importing, ms)
  if (end === 'done') return importing
  const { text, hint } = stallOf(end, ms)
  const message = `the cordis.env file beside the config did not finish importing${text}`
  return { problem: { code: 'env-declarations-failed', severity: 'error', message, hint, position: { file: config } } }
}

function filesOf({ module, version }: Entry): string[] {
  return [module, (version?.source as { file?: string } | undefined)?.file].filter((file) => file !== undefined)
}
