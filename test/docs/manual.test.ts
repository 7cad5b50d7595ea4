import { execSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { bin } from '../../package.json'
import { PROBLEM_CODES } from '../../src/problems/codes.ts'
import { bootApp } from '../support/app.ts'
import { install, projectRoot, scratch } from '../support/scratch.ts'

const read = (file) => readFileSync(join(projectRoot, file), 'utf8')
const pages = ['README.md', ...readdirSync(join(projectRoot, 'docs')).map((name) => `docs/${name}`)]
const blocksOf = (page) =>
  Array.from(read(page).matchAll(/^```(\w*)\n(.*?)^```$/gms), ([, language, text]) => ({
    language,
    text,
  }))

it.each(['README.md', 'docs/bins.md', 'docs/layers.md', 'docs/testing.md'])(
  'the commands in %s print what it shows',
  (page) => {
    const blocks = blocksOf(page)
    // A block whose first line is a comment with a file's name is that file.
    const files = blocks.flatMap(({ text }) => {
      const name = /^(?:\/\/|#) (\S+\.\w+)\n/.exec(text)?.[1]
      return name ? [[name, text]] : []
    })
    const cwd = install(
      scratch({ 'package.json': '{}', ...Object.fromEntries(files) }),
      'cordis-boot',
      'cordis',
      'vitest',
    )
    mkdirSync(join(cwd, 'node_modules/.bin'))
    for (const [name, file] of Object.entries(bin))
      symlinkSync(join(projectRoot, file), join(cwd, 'node_modules/.bin', name))
    symlinkSync(
      join(projectRoot, 'node_modules/cordis/bin.js'),
      join(cwd, 'node_modules/.bin/cordis'),
    )
    symlinkSync(
      join(projectRoot, 'node_modules/vitest/vitest.mjs'),
      join(cwd, 'node_modules/.bin/vitest'),
    )
    const env = {
      PATH: dirname(process.execPath) + delimiter + process.env.PATH,
      HOME: scratch(),
      npm_config_offline: 'true',
      npm_config_update_notifier: 'false',
    }

    const steps = blocks
      .filter(({ language }) => language === 'console')
      .flatMap(({ text }) => text.split(/^\$ /m).slice(1))
    const transcript = steps
      .map((step) => step.split('\n')[0])
      .map(
        (command) => `${command}\n${execSync(`(${command}) 2>&1`, { cwd, env, encoding: 'utf8' })}`,
      )
    expect(steps).not.toEqual([])
    expect(transcript).toEqual(steps)
  },
)

describe('problem codes', () => {
  it('are all in the manual', () => {
    const manual = pages.map(read).join()
    expect(PROBLEM_CODES.filter((code) => !manual.includes(`| \`${code}\``))).toEqual([])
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

it('shows in docs/ship.md the code that the example has', () => {
  const example = read('fixtures/acme/src/bin.ts') + read('fixtures/acme/src/app.ts')
  const shown = blocksOf('docs/ship.md').filter(({ language }) => language === 'ts')
  expect(shown.map(({ text }) => example.includes(text))).toEqual([true, true])
})
