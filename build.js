import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { build } from 'rolldown'

const filesIn = (dir, ending) => existsSync(dir) ? readdirSync(dir).filter((name) => name.endsWith(ending)).map((name) => `${dir}/${name}`) : []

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

// Our code is bundled because each file on the start-up path costs time. Dependencies stay outside.
await build({
  input: Object.fromEntries(entries.map((file) => [file.slice(0, -'.ts'.length), file])),
  external: /^[^./\0]/,
  platform: 'node',
  plugins: [builtInConfigs],
  output: { dir: 'dist', cleanDir: true, chunkFileNames: 'chunks/[name].js' },
})
