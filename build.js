import { chmodSync, readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { build } from 'rolldown'
import manifest from './package.json' with { type: 'json' }

function filesIn(dir, ending) {
  return readdirSync(dir)
    .filter((name) => name.endsWith(ending))
    .map((name) => `${dir}/${name}`)
}

const entries = [
  ...['src', 'src/env', 'src/cli', 'src/inspect', 'src/test'].map((dir) => `${dir}/index.ts`),
  ...filesIn('src/agent/plugins', '.ts'),
  ...filesIn('bins', '.ts'),
]

/**
 * What users install stays outside. A development dependency that the source imports is inlined.
 */
const installed = [
  manifest.name,
  ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
]

/** The name, the version and the licence of each package that some modules come from. */
function licencesOf(moduleIds) {
  const folders = moduleIds.flatMap(
    (id) => /^.*node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/.exec(id) ?? [],
  )
  return [...new Set(folders)]
    .sort((a, b) => a.localeCompare(b))
    .map((folder) => {
      const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
      const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
      return `## ${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8').trim()}\n`
    })
}

const assets = {
  name: 'assets',
  generateBundle(_, bundle) {
    const emit = (fileName, source) => this.emitFile({ type: 'asset', fileName, source })
    const inlined = Object.values(bundle).flatMap((chunk) => chunk.moduleIds ?? [])
    emit('LICENSES.md', ['# Packages inlined in this build\n', ...licencesOf(inlined)].join('\n'))
    for (const file of filesIn('bins', '.yml')) emit(file, readFileSync(file))
  },
}

/** One chunk for these modules and all that they import, unless an earlier group has taken it. */
function group(name, ...files) {
  return { name, test: (id) => files.some((file) => id === resolve(file)) }
}

// Our code is bundled because each file on the start-up path costs time.
await build({
  input: Object.fromEntries(entries.map((file) => [file.slice(0, -'.ts'.length), file])),
  external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
  platform: 'node',
  preserveEntrySignatures: 'strict',
  plugins: [assets],
  output: {
    dir: 'dist',
    cleanDir: true,
    chunkFileNames: 'chunks/[name].js',
    comments: false,
    codeSplitting: {
      groups: [
        group('core', 'src/index.ts', 'src/cli/launch.ts'),
        group('reader', 'src/config/outline.ts', 'src/boot/import-plugin.ts'),
        group('snapshot', 'src/cli/enter.ts', 'src/cli/status.ts'),
      ],
    },
  },
})

// npm does this on install, but not for a linked checkout that is built again.
for (const bin of Object.values(manifest.bin)) chmodSync(bin, 0o755)
