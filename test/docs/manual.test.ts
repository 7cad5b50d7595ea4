// Runs the manual's examples. A block whose first line is a comment with a file's name writes that
// file. A `console` block is run, and must print what it shows, where … stands for any text.
import { execFileSync, spawnSync } from 'node:child_process'
import {
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
} from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { bin, files } from '../../package.json'
import { SEVERITIES } from '../../src/report/codes.ts'
import { bootApp } from '../support/app.ts'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { startNode } from '../support/spawn.ts'

const read = (file) => readFileSync(join(projectRoot, file), 'utf8')
const docs = readdirSync(join(projectRoot, 'docs')).map((name) => `docs/${name}`)
const pages = ['README.md', 'CHANGELOG.md', ...docs]
const isShipped = (page) => !files.includes(`!${page}`)

const blocksOf = (page) =>
  Array.from(read(page).matchAll(/^```(\w*)\n(.*?)^```$/gms), ([, language, text]) => ({
    language,
    text,
  }))

/** The file that a block gives, if any. JSON cannot hold the comment with its name. */
function fileOf({ text }) {
  const [comment, name] = /^(?:\/\/|#) (\S+\.\w+)\n/.exec(text) ?? []
  if (!name) return {}
  return { [name]: name.endsWith('.json') ? text.slice(comment.length) : text }
}

const PACKAGES = ['cordis-boot', 'cordis', 'vitest', 'zod', 'pino', '@types/node']
const BINS = {
  ...bin,
  cordis: 'node_modules/cordis/bin.js',
  tsc: 'node_modules/.bin/tsc',
  tsx: 'node_modules/.bin/tsx',
  vitest: 'node_modules/.bin/vitest',
}

/** A home folder with the project `acme`. Its `npx` only runs a bin, since the real one is slow. */
function newHome() {
  const home = scratch({ 'acme/package.json': '{}', 'bin/npx': '#!/bin/sh\nexec "$@"' })
  chmodSync(join(home, 'bin/npx'), 0o755)
  for (const [name, file] of Object.entries(BINS))
    symlinkSync(join(projectRoot, file), join(home, 'bin', name))
  return { home, project: install(join(home, 'acme'), ...PACKAGES) }
}

/** Builds the template, and gives the home folder its bin and the project its types. */
function installAcme(home, project) {
  const dir = install(scratch(), ...PACKAGES)
  cpSync(join(projectRoot, 'template'), dir, { recursive: true })
  renameSync(join(dir, 'manifest.json'), join(dir, 'package.json'))
  execFileSync(join(projectRoot, BINS.tsc), ['--project', 'tsconfig.build.json'], { cwd: dir })
  chmodSync(join(dir, 'dist/bin.js'), 0o755)
  symlinkSync(join(dir, 'dist/bin.js'), join(home, 'bin/acme'))
  symlinkSync(dir, join(project, 'node_modules/acme'))
}

/** Runs one command at a time, and keeps the folder and `$?` between them, as a shell does. */
function shellIn(home, project) {
  const env = {
    PATH: [join(home, 'bin'), dirname(process.execPath), process.env.PATH].join(delimiter),
    HOME: home,
    NO_COLOR: '1',
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
  }
  let cwd = project
  let status = 0
  return (command) => {
    const script = `exec 2>&1; (exit ${status}); ${command}`
    const result = spawnSync('sh', ['-c', script], { cwd, env, encoding: 'utf8' })
    status = result.status
    if (command.startsWith('cd ')) cwd = join(cwd, command.slice('cd '.length))
    return result.stdout.replaceAll(home, '/home/ada')
  }
}

/** A … alone on its line stands for any lines, and elsewhere for any part of one line. */
function patternOf(shown) {
  const escaped = shown.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
  return new RegExp(`^${escaped.replace(/^…\n/gm, '(?:.*\\n)*').replaceAll('…', '.*')}$`)
}

it.each(pages.filter((page) => read(page).includes('```console')))(
  'the commands in %s print what it shows',
  (page) => {
    const { home, project } = newHome()
    if (/^\$ acme /m.test(read(page))) installAcme(home, project)
    const run = shellIn(home, project)
    for (const block of blocksOf(page)) {
      writeFiles(project, fileOf(block))
      const steps = block.language === 'console' ? block.text.split(/^\$ /m).slice(1) : []
      for (const step of steps) {
        const [command, ...shown] = step.split('\n')
        expect(run(command), command).toMatch(patternOf(shown.join('\n')))
      }
    }
  },
)

describe('an edit during development', () => {
  const blocks = blocksOf('docs/develop.md')
  const [restart, reload] = blocks.filter(({ language }) => language === 'sh')

  /** Runs the command, edits the plugin, and gives what was printed on stderr. */
  async function editUnder({ text }) {
    const cwd = scratch(Object.assign({ 'package.json': '{}' }, ...blocks.map(fileOf)))
    install(cwd, 'cordis-boot', 'cordis', '@cordisjs/plugin-timer', '@cordisjs/plugin-hmr')
    const command = text.replace('npx cordis-boot', `node ${join(projectRoot, bin['cordis-boot'])}`)
    const app = startNode(command.trim().split(' ').slice(1), { cwd })
    await app.printed('tick\ntick\n')
    const plugin = readFileSync(join(cwd, 'clock.mjs'), 'utf8')
    writeFiles(cwd, { 'clock.mjs': plugin.replace("'tick'", "'tock'") })
    await app.printed('tock')
    app.child.kill('SIGTERM')
    return (await app.done).stderr
  }

  it('restarts the app', async () => {
    expect(await editUnder(restart)).toContain('restarting (clock.mjs changed)')
  })

  it('reloads with no restart, from Node 22 on', async () => {
    const isOld = parseInt(process.versions.node) < 22
    expect(await editUnder(reload)).toMatch(isOld ? /restarting \(clock.mjs changed\)/ : /^$/)
  })

  it('restarts where plugin-hmr cannot reload', async () => {
    const text = reload.text.replace('--expose-internals ', '')
    expect(await editUnder({ text })).toContain('restarting (clock.mjs changed)')
  })
})

describe('problem codes', () => {
  it('are all on one page', () => {
    const manual = read('docs/problems.md')
    expect(Object.keys(SEVERITIES).filter((code) => !manual.includes(`| \`${code}\``))).toEqual([])
  })

  const examples = Array.from(
    read('docs/problems.md').matchAll(/^\| `([a-z-]+)` \| `((?:- |\w+: ).*?)` \|/gm),
    (match) => match.slice(1),
  )

  it.each(examples)('%s is reported for its example', async (code, example) => {
    const isEntryKey = /^(?!plugins)\w+: /.test(example)
    const { codes } = await bootApp({
      'cordis.yml': isEntryKey ? `- { name: ./a.mjs, ${example} }` : example,
      'a.mjs': 'export function apply() {}',
    })
    expect(codes).toEqual([code])
  })
})

it('names every page in the README', () => {
  expect(docs.filter((page) => !read('README.md').includes(page))).toEqual([])
})

it.each(pages)('no link in %s is broken', (page) => {
  const anchorsOf = (file) =>
    Array.from(read(file).matchAll(/^#+ (.*)/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = Array.from(read(page).matchAll(/\]\((?!https:)([^)#\s]*)(?:#([^)]*))?\)/g)).filter(
    ([, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page
      if (isShipped(page) && !isShipped(file)) return true
      return !existsSync(join(projectRoot, file)) || (anchor && !anchorsOf(file).includes(anchor))
    },
  )
  expect(broken.map(([link]) => link)).toEqual([])
})

it('names only files that exist in docs/internals.md', () => {
  const paths = read('docs/internals.md').match(/(?<=`)(?:src|test)\/[^`]+(?=`)/g)
  expect(paths.filter((path) => !existsSync(join(projectRoot, path)))).toEqual([])
})

it('shows only code of the template in docs/build.md', () => {
  const template = ['app.yml', 'src/bin.ts', 'src/app.ts'].map((file) => read(`template/${file}`))
  const shown = blocksOf('docs/build.md').filter(({ language }) => /^(?:ts|yaml)$/.test(language))
  expect(shown.filter(({ text }) => !template.some((file) => file.includes(text)))).toEqual([])
})
