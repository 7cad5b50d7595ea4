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

/** These packages ship no licence file. Each is under the MIT licence, with this notice. */
const MIT_NOTICES = { '@cfworker/json-schema': 'Copyright (c) 2020 Jeremy Danyow' }
/** The MCP client bundles libraries itself, and marks each with its path in pnpm's store. */
const BUNDLED = /^\/\/#region \S*\.pnpm\/(@?[^@/]+)@([^_/]+)/gm

function licenceIn(folder) {
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return readFileSync(join(folder, file), 'utf8').trim()
}

/** Taken from the copy that is installed here. The build fails if there is none. */
function bundledLicence(name) {
  if (!MIT_NOTICES[name]) return licenceIn(join('node_modules', name))
  return licenceIn('node_modules/ajv').replace(/^Copyright .*/m, MIT_NOTICES[name])
}

/** The name, the version and the licence of each package that some modules hold code of. */
function licencesOf(moduleIds) {
  const licences = new Map()
  for (const id of moduleIds) {
    const [folder] = /^.*node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/.exec(id) ?? []
    if (!folder) continue
    const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
    licences.set(`${name} ${version}`, licenceIn(folder))
    for (const [, stored, itsVersion] of readFileSync(id, 'utf8').matchAll(BUNDLED)) {
      const bundled = stored.replace('+', '/')
      licences.set(`${bundled} ${itsVersion}`, bundledLicence(bundled))
    }
  }
  return [...licences]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([title, text]) => `## ${title}\n\n${text}\n`)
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

/**
 * An import of one of these runs all of its getters, which load streams and much else. On Node 22
 * and later that takes many milliseconds. So our bundle takes only the members that it uses.
 */
const COSTLY_BUILTINS = ['node:buffer', 'node:fs', 'node:util']

const builtinMembers = {
  name: 'builtin-members',
  resolveId(id, importer) {
    if (
      COSTLY_BUILTINS.includes(id) &&
      [resolve('src'), resolve('node_modules/@exodus')].some((folder) =>
        importer.startsWith(folder),
      )
    )
      return `\0${id}`
  },
  load(virtualId) {
    const id = COSTLY_BUILTINS.find((name) => virtualId === `\0${name}`)
    const exportOf = (member) =>
      `export const ${member} = /* @__PURE__ */ (() => process.getBuiltinModule('${id}').${member})()`
    return id && Object.keys(process.getBuiltinModule(id)).map(exportOf).join('\n')
  },
}

/** One chunk for these modules and all that they import, unless an earlier group has taken it. */
function group(name, ...files) {
  return { name, test: (id) => files.some((file) => id === resolve(file)) }
}

/** Its one module also holds the dumper and the types of YAML 1.1, which are half of its size. */
const yamlLoader = {
  name: 'yaml-loader',
  resolveId(id, importer) {
    if (id === 'js-yaml') return '\0js-yaml'
    if (id === './schema/default' && importer.includes('js-yaml')) return inJsYaml('schema/json')
  },
  load: (id) =>
    id === '\0js-yaml'
      ? `export { loadAll } from ${JSON.stringify(inJsYaml('loader'))}
        export { default as Type } from ${JSON.stringify(inJsYaml('type'))}
        export { default as JSON_SCHEMA } from ${JSON.stringify(inJsYaml('schema/json'))}`
      : undefined,
}

function inJsYaml(file) {
  return resolve(`node_modules/js-yaml/lib/${file}.js`)
}

// Our code is bundled because each file on the start-up path costs time.
await build({
  input: Object.fromEntries(entries.map((file) => [file.slice(0, -'.ts'.length), file])),
  external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
  platform: 'node',
  preserveEntrySignatures: 'strict',
  plugins: [builtinMembers, yamlLoader, assets],
  output: {
    dir: 'dist',
    cleanDir: true,
    chunkFileNames: 'chunks/[name].js',
    comments: false,
    // One character beyond ASCII makes V8 keep a whole file at two bytes for each.
    charset: 'ascii',
    codeSplitting: {
      groups: [
        // Both `bin` and `mount` import processes.ts, and `mount` must not need `bin`.
        group('core', 'src/index.ts', 'src/system/processes.ts'),
        group('bin', 'src/bin/index.ts'),
        group('mount', 'src/tree/mount.ts'),
        group('snapshot', 'src/tools/inspect/enter.ts', 'src/tools/inspect/status.ts'),
      ],
    },
  },
})

// npm does this on install, but not for a linked checkout that is built again.
for (const bin of Object.values(manifest.bin)) chmodSync(bin, 0o755)
