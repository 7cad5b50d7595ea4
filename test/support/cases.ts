import {
  chmodSync,
  cpSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { install, projectRoot, scratch } from './scratch.ts'

const root = join(projectRoot, 'fixtures/apps')

/** Each folder `fixtures/apps/<subject>/<case>`. fixtures/README.md explains its `expect.json`. */
export const cases = readdirSync(root)
  .flatMap((subject) => readdirSync(join(root, subject)).map((name) => `${subject}/${name}`))
  .map((name) => ({
    name,
    folder: join(root, name),
    ...JSON.parse(readFileSync(join(root, name, 'expect.json'), 'utf8')),
  }))

/** Copies a case to a scratch folder and applies its `setup`. */
export function layOut({ folder, setup = {} }) {
  const dir = join(scratch(), setup.dir ?? 'project')
  cpSync(folder, dir, { recursive: true })
  if (existsSync(join(dir, '_node_modules')))
    renameSync(join(dir, '_node_modules'), join(dir, 'node_modules'))
  if (existsSync(join(dir, 'cordis.env.mjs'))) install(dirname(dir), 'cordis-boot')
  for (const [link, target] of Object.entries<string>(setup.symlink ?? {}))
    symlinkSync(target, join(dir, link))
  for (const [file, mode] of Object.entries<string>(setup.mode ?? {}))
    chmodSync(join(dir, file), mode)
  if (setup.readOnly) chmodSync(dir, 0o555)
  onTestFinished(() => chmodSync(dir, 0o755))
  const config = setup.config ?? 'cordis.yml'
  return {
    dir,
    config,
    args: [...(setup.command ?? ['run']), config, ...(setup.args ?? [])],
    env: { HOME: join(scratch(), 'home'), CORDIS_BOOT_TIMEOUT_MS: '4000', ...setup.env },
  }
}

/** Compares the status and the output of a run with the case's `expect.json`. */
export function expectOutcome(expected, { status, stdout, stderr }) {
  const lines = stderr.split('\n').filter(Boolean)
  const needsPosition = expected.located ?? expected.outcome === 'fail'
  expect(
    {
      status,
      missingText: [
        ...expected.stderr.filter((text) => !stderr.includes(text)),
        ...expected.stdout.filter((text) => !stdout.includes(text)),
      ],
      leaks: (expected.absent ?? []).filter((text) => (stdout + stderr).includes(text)),
      unlabelled: lines.filter((line) => !line.startsWith('cordis-boot: ')),
      extraLines: lines.slice(expected.lines ?? 4),
      missingPosition: needsPosition && !/\.(ya?ml|json):\d+/.test(stderr),
    },
    stderr.slice(0, 1000),
  ).toEqual({
    status: expected.outcome === 'fail' ? 1 : 0,
    missingText: [],
    leaks: [],
    unlabelled: [],
    extraLines: [],
    missingPosition: false,
  })
}

/** The name, mode and content of everything under `dir`, to detect any change. */
export function listing(dir) {
  return readdirSync(dir, { recursive: true, encoding: 'utf8' })
    .sort()
    .map((name) => {
      const stat = lstatSync(join(dir, name))
      return [name, stat.mode, stat.isFile() ? readFileSync(join(dir, name), 'latin1') : '']
    })
}
