import { execSync } from 'node:child_process'
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
} from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { buildSync } from 'esbuild'
import { describe, expect, it } from 'vitest'
import { bin } from '../../package.json'
import { SEVERITIES } from '../../src/report/codes.ts'
import { bootApp } from '../support/app.ts'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { startNode } from '../support/spawn.ts'

const read = (file) => readFileSync(join(projectRoot, file), 'utf8')
const pages = ['README.md', ...readdirSync(join(projectRoot, 'docs')).map((name) => `docs/${name}`)]
const blocksOf = (page) =>
  Array.from(read(page).matchAll(/^```(\w*)\n(.*?)^```$/gms), ([, language, text]) => ({
    language,
    text,
  }))

const GUIDES = [
  'ship',
  'plugins',
  'extend',
  'configure',
  'layers',
  'testing',
  'inspect',
  'deploy',
  'agents',
  'migrate',
]
const BINS = {
  ...bin,
  cordis: 'node_modules/cordis/bin.js',
  vitest: 'node_modules/vitest/vitest.mjs',
}

/** A project made of the page's blocks whose first line is a comment with a file's name. */
function projectOf(page, ...packages) {
  const files = blocksOf(page).flatMap(({ text }) => {
    const name = /^(?:\/\/|#) (\S+\.\w+)\n/.exec(text)?.[1]
    return name ? [[name, text]] : []
  })
  const cwd = scratch({ 'package.json': '{}', ...Object.fromEntries(files) })
  install(cwd, 'cordis-boot', 'cordis', 'vitest', 'zod', 'pino', ...packages)
  mkdirSync(join(cwd, 'node_modules/.bin'))
  for (const [name, file] of Object.entries(BINS))
    symlinkSync(join(projectRoot, file), join(cwd, 'node_modules/.bin', name))
  return cwd
}

/** A folder with the template's bin, as a global install would give it. */
function globalAcme() {
  const dir = install(scratch(), 'cordis-boot', 'cordis', 'zod')
  cpSync(join(projectRoot, 'template'), dir, { recursive: true })
  buildSync({
    entryPoints: [join(dir, 'src/bin.ts')],
    outdir: join(dir, 'dist'),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  })
  symlinkSync('dist/bin.js', join(dir, 'acme'))
  return dir
}

/** A folder with an `npx` that only runs a local bin. The real one takes longer than our commands. */
function quickNpx() {
  const dir = scratch({ npx: '#!/bin/sh\nPATH="$PWD/node_modules/.bin:$PATH" exec "$@"' })
  chmodSync(join(dir, 'npx'), 0o755)
  return dir
}

it.each(['README.md', ...GUIDES.map((name) => `docs/${name}.md`)])(
  'the commands in %s print what it shows',
  (page) => {
    const cwd = projectOf(page)
    const folders = [dirname(process.execPath), process.env.PATH]
    if (/^\$ .*\bacme /m.test(read(page))) folders.unshift(globalAcme())
    if (page !== 'README.md') folders.unshift(quickNpx())
    const env = {
      PATH: folders.join(delimiter),
      HOME: scratch(),
      npm_config_offline: 'true',
      npm_config_update_notifier: 'false',
    }
    const run = (command) => execSync(`(${command}) 2>&1`, { cwd, env, encoding: 'utf8' })

    const steps = blocksOf(page)
      .filter(({ language }) => language === 'console')
      .flatMap(({ text }) => text.split(/^\$ /m).slice(1))
    const transcript = steps
      .map((step) => step.split('\n')[0])
      .map((command) => `${command}\n${run(command).replaceAll(env.HOME, '/home/ada')}`)
    expect(steps).not.toEqual([])
    expect(transcript).toEqual(steps)
  },
)

describe('the edit loop', () => {
  const page = 'docs/edit-loop.md'
  const [restart, reload] = blocksOf(page).filter(({ language }) => language === 'sh')

  /** Runs the command, edits the plugin, and gives what was printed on stderr. */
  async function editUnder({ text }) {
    const cwd = projectOf(page, '@cordisjs/plugin-timer', '@cordisjs/plugin-hmr')
    const [, ...args] = text.trim().replace('npx ', 'node node_modules/.bin/').split(' ')
    const app = startNode(args, { cwd })
    await app.printed('hello\nhello\n')
    const plugin = readFileSync(join(cwd, 'hello.mjs'), 'utf8')
    writeFiles(cwd, { 'hello.mjs': plugin.replace("'hello'", "'goodbye'") })
    await app.printed('goodbye')
    app.child.kill('SIGTERM')
    return (await app.done).stderr
  }

  it('restarts the app', async () => {
    expect(await editUnder(restart)).toContain('restarting (hello.mjs changed)')
  })

  it('reloads with no restart, from Node 22 on', async () => {
    const isOld = parseInt(process.versions.node) < 22
    expect(await editUnder(reload)).toMatch(isOld ? /restarting \(hello.mjs changed\)/ : /^$/)
  })

  it('restarts where plugin-hmr cannot reload', async () => {
    const text = reload.text.replace('--expose-internals ', '')
    expect(await editUnder({ text })).toContain('restarting (hello.mjs changed)')
  })
})

describe('problem codes', () => {
  it('are all on one page', () => {
    const manual = read('docs/problems.md')
    expect(Object.keys(SEVERITIES).filter((code) => !manual.includes(`| \`${code}\``))).toEqual([])
  })

  const examples = Array.from(
    read('docs/problems.md').matchAll(/^\| `([a-z-]+)` \| `((?:- |\[|plugins:).*?)` \|/gm),
    (match) => match.slice(1),
  )

  it.each(examples)('%s is reported for its example config', async (code, config) => {
    const { codes } = await bootApp({
      'cordis.yml': config,
      'a.mjs': 'export function apply() {}',
      'base.yml': '[]',
    })
    expect(codes).toEqual([code])
  })
})

it('links from the README to every page', () => {
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`](${page}`))).toEqual([])
})

it.each(pages)('no link in %s is broken', (page) => {
  const anchorsOf = (file) =>
    Array.from(read(file).matchAll(/^#+ (.*)/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = Array.from(read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)).filter(
    ([, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page
      return !existsSync(join(projectRoot, file)) || (anchor && !anchorsOf(file).includes(anchor))
    },
  )
  expect(broken.map(([link]) => link)).toEqual([])
})

it.each(['src/bin.ts', 'src/app.ts', 'src/env.ts', 'app.yml'])(
  "docs/ship.md shows the template's %s whole",
  (file) =>
    expect(blocksOf('docs/ship.md').map(({ text }) => text)).toContain(read(`template/${file}`)),
)
