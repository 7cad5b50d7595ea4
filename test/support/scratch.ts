import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { onTestFinished } from 'vitest'

export const projectRoot = join(import.meta.dirname, '../..')

export function writeFiles(dir, files) {
  for (const [name, content] of Object.entries<string | Buffer>(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true })
    writeFileSync(join(dir, name), content)
  }
}

/** A folder that holds `files`, and is removed when the test ends. */
export function scratch(files = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'cordis-boot-test-')))
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }))
  writeFiles(dir, files)
  return dir
}

/** Makes packages importable from `dir`: this one's build, or any of its dependencies. */
export function install(dir, ...names) {
  for (const name of names) {
    const link = join(dir, 'node_modules', name)
    mkdirSync(dirname(link), { recursive: true })
    symlinkSync(
      name === 'cordis-boot' ? projectRoot : join(projectRoot, 'node_modules', name),
      link,
      'junction',
    )
  }
  return dir
}
