// The bundler's plugins that make a start quicker.

import { relative, resolve, sep } from 'node:path'
import { transformSync } from 'esbuild'

/**
 * An import of a built-in module runs all of its getters, which load streams and much else. So each
 * chunk takes only the members that it uses. The lines stay where they are, for the source maps.
 */
export const builtinMembers = {
  name: 'builtin-members',
  renderChunk(code) {
    const rewrite = (_, members, module) =>
      `const {${members.replaceAll(' as ', ': ')}} = process.getBuiltinModule(${module})`
    return { code: code.replace(/^import \{(.*)\} from ("node:[^"]+")/gm, rewrite), map: null }
  },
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
      ? `import loader from ${JSON.stringify(inJsYaml('loader'))}
        export const { loadAll } = loader
        export { default as Type } from ${JSON.stringify(inJsYaml('type'))}
        export { default as JSON_SCHEMA } from ${JSON.stringify(inJsYaml('schema/json'))}`
      : undefined,
}

function inJsYaml(file) {
  return resolve(`node_modules/js-yaml/lib/${file}.js`)
}

/** For CommonJS the bundler loads one more file, with its helpers. These need none of them. */
const withoutCommonJs = {
  name: 'without-commonjs',
  transform(code, id) {
    if (!/node_modules.(?:js-yaml|damerau-levenshtein)\b/.test(id)) return
    const imports = []
    const body = code.replace(/require\(('.+?')\)/g, (_, specifier) => {
      imports.push(`import required${imports.length} from ${specifier}`)
      return `required${imports.length - 1}`
    })
    const header = [...imports, 'const module = { exports: {} }'].join('; ')
    return { code: `${header}; ${body}\nexport default module.exports`, map: null }
  },
}

/** What takes the place of the parts of @exodus/bytes that only legacy encodings and Deno need. */
const UNUSED_DECODERS = {
  'fallback/encoding.labels.js': 'export default {}',
  'fallback/utf16.js': 'export let E_STRICT, decodeApiDecoders',
  'single-byte.node.js': 'export let createSinglebyteDecoder, latin1toString, latin1fromString',
}

const unicodeOnly = {
  name: 'unicode-only',
  load: (id) => UNUSED_DECODERS[relative('node_modules/@exodus/bytes', id).replaceAll(sep, '/')],
}

/** V8 parses all of these at every start. */
const START_CHUNKS = ['core', 'bin', 'mount']

/** Names stay, for stacks. Lines stay short, since Node prints the line of an uncaught error. */
const minifyStart = {
  name: 'minify-start',
  renderChunk(code, { name }) {
    if (!START_CHUNKS.includes(name)) return
    const options = { minifySyntax: true, minifyWhitespace: true, lineLimit: 120, sourcemap: true }
    return transformSync(code, options)
  },
}

/** Only the minified chunks need a source map. */
const mapsOfStartOnly = {
  name: 'maps-of-start-only',
  generateBundle(_, bundle) {
    for (const chunk of Object.values(bundle)) {
      if (!chunk.map || START_CHUNKS.includes(chunk.name)) continue
      delete bundle[chunk.sourcemapFileName]
      chunk.code = chunk.code.replace(/\/\/# sourceMappingURL=.*\n?$/, '')
    }
  },
}

/**
 * Node compiles all of a file's static imports before it runs any. So each of our bins starts with
 * the code that turns on the compile cache, and then imports the rest.
 */
function compileCacheFirst(cacheModule) {
  const call = `{\n${cacheModule.replace(/^export .*/m, 'enableCompileCache()')}}\n`
  const importLater = (_, members, chunk) =>
    `const {${members.replaceAll(' as ', ': ')}} = await import(${chunk})`
  return {
    name: 'compile-cache-first',
    renderChunk(code, { name }) {
      if (!name.startsWith('bins/cordis-')) return
      const body = code.replace(/^import \{(.*)\} from ("[^"]+")/gm, importLater)
      return { code: body.replace(/^#!.*\n/, (hashbang) => hashbang + call), map: null }
    },
  }
}

export function startUpPlugins(cacheModule) {
  return [
    yamlLoader,
    withoutCommonJs,
    unicodeOnly,
    builtinMembers,
    compileCacheFirst(cacheModule),
    minifyStart,
    mapsOfStartOnly,
  ]
}
