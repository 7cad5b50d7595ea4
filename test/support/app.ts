import { join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { EXTRAS } from '../../src/boot/options.ts'
import { start } from '../../src/boot/start.ts'
import { DEADLINES } from '../../src/system/wait.ts'
import { scratch } from './scratch.ts'

/** Short deadlines for the waits that tests sit out. Each is still long on a busy machine. */
export const QUICK = {
  ...DEADLINES,
  service: 600,
  afterFailure: 700,
  rollback: 600,
  stop: 600,
  interruptedStart: 400,
  blockedDisposers: 300,
  bootAfterInput: 900,
}

/** A scratch project that `process.cwd()` returns, so that messages show relative paths. */
export function project(files) {
  const dir = scratch(files)
  vi.spyOn(process, 'cwd').mockReturnValue(dir)
  return dir
}

/**
 * Boots the `cordis.yml` in `files`, in process. Returns the context or error, and the output.
 * `options` may hold the extras of `start` too.
 */
export async function bootApp(files, options = {}) {
  const dir = typeof files === 'string' ? files : project(files)
  const warnings = []
  const warn = (line) => warnings.push(line.trimEnd())
  try {
    const all = { warn, deadlines: QUICK, ...options }
    const ctx = await start('shop', join(dir, 'cordis.yml'), { ...all, [EXTRAS]: all })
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
