import { join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { boot } from '../../src/index.ts'
import { scratch } from './scratch.ts'

/** A project folder, which lines are shown relative to. */
export function project(files) {
  const dir = scratch(files)
  vi.spyOn(process, 'cwd').mockReturnValue(dir)
  return dir
}

/** Boots `cordis.yml` among `files`, in this process. Gives the context or the error, and every line. */
export async function bootApp(files, options = {}) {
  const dir = typeof files === 'string' ? files : project(files)
  const warnings = []
  const warn = (line) => warnings.push(line.trimEnd())
  try {
    const ctx = await boot('shop', join(dir, 'cordis.yml'), { warn, ...options })
    onTestFinished(() => void ctx.fiber.dispose())
    return { ctx, dir, warnings, lines: [], codes: [] }
  } catch (error) {
    if (!error.problems) throw error
    return {
      error,
      dir,
      warnings,
      lines: error.message.split('\n'),
      codes: error.problems.map(({ code }) => code),
    }
  }
}

/** Boots a config whose `cordis:<name>` entries are these plugins. */
export const bootPlugins = (config, builtins, options = {}) =>
  bootApp({ 'cordis.yml': config }, { builtins, ...options })

export const never = () => new Promise(() => {})
