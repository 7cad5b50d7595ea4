import { chmodSync, readdirSync, readFileSync } from 'node:fs'
import { isAbsolute, resolve } from 'node:path'
import { build } from 'rolldown'

const filesIn = (dir, ending) => readdirSync(dir).filter((name) => name.endsWith(ending)).map((name) => `${dir}/${name}`)

const entries = [
  ...['src', 'src/env', 'src/process', 'src/inspect'].flatMap((dir) => filesIn(dir, 'index.ts')),
  ...filesIn('src/inspect', 'child.ts'),
  ...filesIn('src/agent/plugins', '.ts'),
  ...filesIn('src/process/supervisor', 'probe-main.ts'),
  ...filesIn('bins', '.ts'),
]

const builtInConfigs = {
  name: 'built-in-configs',
  generateBundle() {
    for (const fileName of filesIn('bins', '.yml')) this.emitFile({ type: 'asset', fileName, source: readFileSync(fileName) })
  },
}

// An ESM import of a built-in runs all of its lazy getters, which costs milliseconds.
const cheapBuiltins = {
  name: 'cheap-builtins',
  renderChunk: (code) => code.replace(/^import (\{.*\}) from ("node:[\w/]+");$/gm, (_, names, id) => {
    return `const ${names.replaceAll(' as ', ': ')} = process.getBuiltinModule(${id});`
  }),
}

// js-yaml is read on every start, and half of it writes YAML. The half that reads is bundled, with its licence.
const yamlFile = (name) => JSON.stringify(resolve('node_modules/js-yaml', name))
const yamlReader = {
  name: 'yaml-reader',
  // The reader's default schema, with its dates and binaries, is never the one that we ask for.
  resolveId: (id) => ({ 'js-yaml': '\0js-yaml', './schema/default': resolve('node_modules/js-yaml/lib/schema/json.js') })[id],
  load: (id) => id !== '\0js-yaml' ? undefined : `
    export { loadAll } from ${yamlFile('lib/loader.js')}
    export { default as Type } from ${yamlFile('lib/type.js')}
    export { default as JSON_SCHEMA } from ${yamlFile('lib/schema/json.js')}`,
  generateBundle() {
    this.emitFile({ type: 'asset', fileName: 'LICENSE.js-yaml', source: readFileSync('node_modules/js-yaml/LICENSE') })
  },
}

// A lazy import of a grouped module goes through a file that only passes one name on. This leads it straight to the group.
const directImports = {
  name: 'direct-imports',
  generateBundle(_, bundle) {
    const chunks = Object.values(bundle).filter(({ type }) => type === 'chunk')
    for (const { fileName, code } of chunks.filter(({ isEntry }) => !isEntry)) {
      const [, inner, outer, target] = /^export\{([\w$]+) as (\w+)\}from"\.\/([\w.-]+)";\s*$/.exec(code) ?? []
      if (!target) continue
      const direct = `import(\`../chunks/${target}\`).then(m=>({${outer}:m.${inner}}))`
      for (const chunk of chunks) chunk.code = chunk.code.replaceAll(`import(\`../${fileName}\`)`, () => direct)
    }
  },
}

/** One chunk for these modules and all that they import statically, unless an earlier group has taken it. */
const group = (name, ...files) => ({ name, test: (id) => files.some((file) => id === resolve(file)) })

// Our code is bundled because each file on the start-up path costs time. Dependencies stay outside.
await build({
  input: Object.fromEntries(entries.map((file) => [file.slice(0, -'.ts'.length), file])),
  external: (id) => !isAbsolute(id) && !/^[.\0]|^js-yaml$/.test(id),
  platform: 'node',
  plugins: [builtInConfigs, cheapBuiltins, yamlReader, directImports],
  output: {
    dir: 'dist',
    cleanDir: true,
    chunkFileNames: 'chunks/[name].js',
    comments: false,
    // One character outside ASCII doubles the size of a file in memory.
    minify: { compress: true, mangle: true, codegen: { asciiOnly: true } },
    codeSplitting: {
      groups: [
        group('core', 'src/index.ts', 'src/process/launch.ts', 'src/cli/name.ts'),
        group('reader', 'src/config/outline.ts', 'src/boot/import-plugin.ts'),
        group('snapshot', 'src/cli/enter.ts', 'src/cli/status.ts'),
      ],
    },
  },
})

// npm does this on install, but not for a linked checkout that is built again.
for (const bin of filesIn('dist/bins', '.js')) chmodSync(bin, 0o755)
