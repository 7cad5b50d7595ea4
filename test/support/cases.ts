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
import { onTestFinished } from 'vitest'
import { install, projectRoot, scratch } from './scratch.ts'

function readCases(set) {
  const root = join(projectRoot, 'fixtures', set)
  return readdirSync(root).map((name) => ({
    name,
    folder: join(root, name),
    ...JSON.parse(readFileSync(join(root, name, 'expect.json'), 'utf8')),
  }))
}

export const bootCases = readCases('boot')
export const pluginCases = readCases('plugins')
export const processCases = [
  ...bootCases,
  ...pluginCases,
  ...['silent', 'patch', 'defaults'].flatMap(readCases),
]

/** `CORDIS_BOOT_TIMEOUT_MS` for a case: short for the one that only the timeout can end. */
export const timeoutFor = ({ name }, usual) => (name === 'init-never-settles-busy' ? '1500' : usual)

/** The command line of a case, after the bin's name. */
export const argumentsFor = ({ setup = {} }, config) => [
  ...(setup.command ?? ['run']),
  config,
  ...(setup.args ?? []),
]

/** Copies a boot case to a scratch folder and applies its `setup`. */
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
  return { dir, config: setup.config ?? 'cordis.yml' }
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
