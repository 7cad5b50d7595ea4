import { dirname, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Position, Problem } from '../../report/problem.ts'
import { MASK } from '../../report/secrets.ts'
import { type Fact, type Requirement, resolved, type Snapshot } from '../snapshot.ts'
import { maskAssignments } from './assignments.ts'
import { findUp, type Manifest, readManifest } from './manifest.ts'
import { satisfies } from './version-range.ts'

const PACKAGES = ['cordis', '@cordisjs/plugin-loader']
const DEPENDENCY_KEYS = ['dependencies', 'devDependencies', 'peerDependencies']

/** The nearest package.json, unless it lies outside the config's repository. */
export function projectManifest(config: string): string | undefined {
  const file = findUp('package.json', dirname(config))
  const repository = findUp('.git', dirname(config))
  return file && (!repository || file.startsWith(join(dirname(repository), sep))) ? file : undefined
}

export function projectTiers(config: string, mask: (text: string) => string): Pick<Snapshot, 'project' | 'runtime' | 'problems'> {
  const file = projectManifest(config)
  const manifest = file === undefined ? undefined : readManifest(file)
  const scripts = manifest?.keys('scripts').flatMap((name) => {
    const fact = manifest.fact('scripts', name)
    return fact ? [{ name, ...fact, value: maskAssignments(mask(fact.value)) }] : []
  })
  const project = { root: dirname(file ?? config), config, name: manifest?.fact('name'), version: manifest?.fact('version'), scripts: scripts ?? [] }
  const node = { value: process.versions.node, source: { constant: 'process.versions.node' } }
  const runtime = [requirement('node', node, manifest?.fact('engines', 'node')), ...PACKAGES.map((name) => packageRequirement(name, manifest))]
  const source = { file: file ?? config }
  return { project: resolved(source, project), runtime: resolved(source, runtime), problems: [...unusable(manifest), ...runtime.flatMap(mismatch)] }
}

/** The copy that this package imports, since that is the one which a boot uses. */
function packageRequirement(name: string, project: Manifest | undefined): Requirement {
  const file = findUp(join('node_modules', name, 'package.json'), dirname(fileURLToPath(import.meta.url)))
  const wanted = DEPENDENCY_KEYS.map((key) => project?.fact(key, name)).find(Boolean)
  return requirement(name, versionIn(file), wanted)
}

export function versionIn(manifestFile: string | undefined): Fact | undefined {
  return manifestFile === undefined ? undefined : readManifest(manifestFile).fact('version')
}

function requirement(name: string, installed: Fact | undefined, wanted: Fact | undefined): Requirement {
  // A dependency may be a URL, with a token in the place of a user.
  const safe = wanted && { ...wanted, value: wanted.value.replace(/:\/\/[^\s/]+@/, `://${MASK}@`) }
  return { name, installed, wanted: safe, satisfied: installed && wanted && satisfies(installed.value, wanted.value) }
}

function mismatch({ name, installed, wanted, satisfied }: Requirement): Problem[] {
  if (satisfied !== false) return []
  const message = `${name} is ${installed!.value}, but the project asks for ${wanted!.value}`
  return [{ code: 'version-mismatch', severity: 'warning', message, hint: 'install a version in that range', position: wanted!.source as Position }]
}

function unusable(manifest: Manifest | undefined): Problem[] {
  if (!manifest?.fault) return []
  return [{ code: 'package-unreadable', severity: 'warning', message: `this file ${manifest.fault}`, position: { file: manifest.file } }]
}
