import { dirname, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import satisfies from 'semver/functions/satisfies.js'
import validRange from 'semver/ranges/valid.js'
import type { App } from '../../../app/app.ts'
import { type Position, problem, type Problem } from '../../../report/problem.ts'
import type { Mask } from '../../../report/secrets/redactor.ts'
import { findUp } from '../../../system/folders.ts'
import { readManifest } from '../../../system/packages.ts'
import { type Fact, type Reading, type Requirement, resolved } from '../snapshot.ts'

const PACKAGES = ['cordis', '@cordisjs/plugin-loader']
const OUR_FOLDER = dirname(fileURLToPath(import.meta.url))
const DEPENDENCY_KEYS = ['dependencies', 'devDependencies', 'peerDependencies']

/** The nearest package.json, unless it lies outside the config's repository. */
export function projectManifest(config: string): string | undefined {
  const file = findUp('package.json', dirname(config))
  const repository = findUp('.git', dirname(config))
  return file && (!repository || file.startsWith(join(dirname(repository), sep))) ? file : undefined
}

export function projectTiers(app: App, mask: Mask): Reading<'project' | 'runtime'> {
  const { config } = app
  const file = projectManifest(config)
  const manifest = file === undefined ? undefined : readManifest(file)

  const node = { value: process.versions.node, source: { constant: 'process.versions.node' } }
  const runtime = [requirement('node', mask, node, manifest?.fact('engines', 'node'))]
  for (const name of PACKAGES) {
    // The copy that this package imports, since that is the one which a boot uses.
    const ours = findUp(join('node_modules', name, 'package.json'), OUR_FOLDER)
    const wanted = DEPENDENCY_KEYS.map((key) => manifest?.fact(key, name)).find(Boolean)
    runtime.push(requirement(name, mask, versionIn(ours), wanted))
  }
  const problems = runtime.filter(({ satisfied }) => satisfied === false).map(versionMismatch)
  if (manifest?.problem) problems.unshift(manifest.problem)

  const scriptNames = manifest && !app.isBuiltIn ? manifest.keys('scripts') : []
  const scripts = scriptNames.flatMap((name) => {
    const fact = manifest!.fact('scripts', name)
    return fact ? [{ name, ...fact, value: mask(fact.value) }] : []
  })
  const [name, version] = [manifest?.fact('name'), manifest?.fact('version')]
  const project = { root: dirname(file ?? config), config, name, version, scripts }
  const source = { file: file ?? config }
  return { project: resolved(source, project), runtime: resolved(source, runtime), problems }
}

export function versionIn(manifestFile: string | undefined): Fact | undefined {
  return manifestFile === undefined ? undefined : readManifest(manifestFile).fact('version')
}

function requirement(name: string, mask: Mask, installed?: Fact, wanted?: Fact): Requirement {
  // A dependency may be a tag, a path, or a URL that holds a token.
  const isComparable = installed && wanted && validRange(wanted.value) !== null
  const satisfied = isComparable ? satisfies(installed.value, wanted.value) : undefined
  return { name, installed, wanted: wanted && { ...wanted, value: mask(wanted.value) }, satisfied }
}

function versionMismatch({ name, installed, wanted }: Requirement): Problem {
  return problem('version-mismatch', {
    message: `${name} is ${installed!.value}, but the project asks for ${wanted!.value}`,
    hint: 'install a version in that range',
    position: wanted!.source as Position,
  })
}
