import { chmodSync, readdirSync, readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { build } from 'rolldown'
import { licencesOf } from './build/licences.js'
import { builtinMembers, startUpPlugins } from './build/start-up.js'
import manifest from './package.json' with { type: 'json' }

function filesIn(dir, ending) {
  return readdirSync(dir)
    .filter((name) => name.endsWith(ending))
    .map((name) => `${dir}/${name}`)
}

const entries = [
  ...['src', 'src/env', 'src/bin', 'src/tools/inspect', 'src/test'].map((dir) => `${dir}/index.ts`),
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

const assets = {
  name: 'assets',
  generateBundle(_, bundle) {
    const emit = (fileName, source) => this.emitFile({ type: 'asset', fileName, source })
    const inlined = Object.values(bundle).flatMap((chunk) => chunk.moduleIds ?? [])
    emit('LICENSES.md', ['# Packages inlined in this build\n', ...licencesOf(inlined)].join('\n'))
    emit('src/bin/compile-cache.js', cacheModule)
    for (const file of filesIn('bins', '.yml')) emit(file, readFileSync(file))
  },
}

/** One chunk for these modules and all that they import, unless an earlier group has taken it. */
function group(name, ...files) {
  return { name, test: (id) => files.some((file) => id === resolve(file)) }
}

// It shares no chunk with the rest, which must not be compiled before it has run.
const { output } = await build({
  input: 'src/bin/compile-cache.ts',
  platform: 'node',
  plugins: [builtinMembers],
  write: false,
  output: { comments: false },
})
const cacheModule = output[0].code

// Our code is bundled because each file on the start-up path costs time.
await build({
  input: Object.fromEntries(entries.map((file) => [file.slice(0, -'.ts'.length), file])),
  external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
  platform: 'node',
  preserveEntrySignatures: 'strict',
  plugins: [...startUpPlugins(cacheModule), assets],
  output: {
    dir: 'dist',
    cleanDir: true,
    chunkFileNames: 'chunks/[name].js',
    comments: false,
    minify: false,
    sourcemap: true,
    // Inside dist, a mapped frame is still known as ours, and not taken for the user's.
    sourcemapPathTransform: (source) => source.replace('../', ''),
    // One character beyond ASCII makes V8 keep a whole file at two bytes for each.
    charset: 'ascii',
    codeSplitting: {
      groups: [
        // Other chunks need the last two as `bin` does, and must not load `bin` for them.
        group('core', 'src/index.ts', 'src/system/processes.ts', 'src/env/checksums.ts'),
        group('bin', 'src/bin/index.ts'),
        group('mount', 'src/tree/mount.ts'),
        // Both `cordis-boot/env` and `snapshot` import it, and the former must not need the latter.
        group('validate', 'src/env/declarations/apply.ts'),
        group('snapshot', 'src/tools/inspect/enter.ts', 'src/tools/inspect/status.ts'),
      ],
    },
  },
})

// npm does this on install, but not for a linked checkout that is built again.
for (const bin of Object.values(manifest.bin)) chmodSync(bin, 0o755)
