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
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { projectRoot, scratch } from './scratch.ts'

const root = join(projectRoot, 'fixtures/boot')

export const bootCases = readdirSync(root).map((name) => ({
  name,
  ...JSON.parse(readFileSync(join(root, name, 'expect.json'), 'utf8')),
}))

/** `CORDIS_BOOT_TIMEOUT_MS` for a case: short for the one that only the timeout can end. */
export const timeoutFor = ({ name }, usual) => (name === 'init-never-settles-busy' ? '1500' : usual)

/** Copies a boot case to a scratch folder and applies its `setup`. */
export function layOut({ name, setup = {} }) {
  const dir = join(scratch(), setup.dir ?? 'project')
  cpSync(join(root, name), dir, { recursive: true })
  if (existsSync(join(dir, '_node_modules')))
    renameSync(join(dir, '_node_modules'), join(dir, 'node_modules'))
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
