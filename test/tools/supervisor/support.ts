import { EventEmitter } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, vi } from 'vitest'
import { supervise } from '../../../src/bin/index.ts'
import { EXTRAS } from '../../../src/boot/options.ts'
import { DEADLINES } from '../../../src/system/wait.ts'
import { install, scratch, writeFiles } from '../../support/scratch.ts'

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 })

export const declare = (definition) =>
  `import { defineEnv, field } from 'cordis-boot/env'\nexport default defineEnv(${definition})\n`

/**
 * Logs each start once the app is ready (a bin with no launcher emits `booted`), and each stop.
 * On SIGUSR2 it evaluates the file `eval.js`.
 */
export const PLUGIN = `
import { appendFileSync, readFileSync } from 'node:fs'
const log = (entry) => appendFileSync('log', JSON.stringify({ pid: process.pid, ...entry }) + '\\n')
export function apply(ctx, config) {
  const launcher = ctx.get('launcher')
  process.on('SIGUSR2', () => eval(readFileSync('eval.js', 'utf8')))
  ctx.effect(() => {
    const timer = setInterval(() => {}, 1000)
    return async () => {
      await new Promise((resolve) => setTimeout(resolve, Number(process.env.STOP_MS ?? 0)))
      clearInterval(timer)
      log({ stopped: true })
    }
  })
  const started = () => log({ env: process.env, config, origin: launcher?.projectOrigin('A') })
  if (launcher) launcher.ready.then(started)
  else process.once('booted', started)
}`

/** A program that knows nothing of cordis-boot, and logs as the plugin does. */
export const foreign = (code = 'setInterval(() => {}, 1000)') => [
  process.execPath,
  '-e',
  `
  const log = (entry) =>
    fs.appendFileSync('log', JSON.stringify({ pid: process.pid, ...entry }) + '\\n')
  ${code}
  log({ env: process.env })`,
]

export function project(files = {}) {
  const dir = install(
    scratch({ '.git/HEAD': '', 'cordis.yml': '- name: ./app.mjs\n', 'app.mjs': PLUGIN, ...files }),
    'cordis-boot',
  )
  const path = (name) => join(dir, name)
  const log = () =>
    existsSync(path('log'))
      ? readFileSync(path('log'), 'utf8')
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line))
      : []
  const starts = () => log().filter(({ env }) => env)
  /** Waits for the nth start, counted from 1. */
  const start = (number) =>
    eventually(() => starts()[number - 1] ?? expect.fail(`only ${starts().length} starts`))
  const write = (more) => writeFiles(dir, more)
  return {
    dir,
    path,
    log,
    starts,
    start,
    write,
    stops: () => log().filter(({ stopped }) => stopped),
    evaluate(code) {
      write({ 'eval.js': code })
      process.kill(starts().at(-1).pid, 'SIGUSR2')
    },
  }
}

export { isRunning } from '../../support/spawn.ts'

/** Makes `dir` the working directory and the home folder until the test ends. */
export function enter(dir) {
  const cwd = process.cwd()
  process.chdir(dir)
  onTestFinished(() => process.chdir(cwd))
  for (const name of ['HOME', 'XDG_CONFIG_HOME', 'XDG_STATE_HOME'])
    vi.stubEnv(name, join(dir, 'home'))
}

/** Supervises real children from inside this process, where coverage sees it. */
export function superviseHere(files, options = {}, deadlines = {}) {
  const app = project(files)
  enter(app.dir)
  const lines = []
  const proc = new EventEmitter()
  const warn = (line) => lines.push(line.trimEnd())
  const done = supervise(
    'sup',
    { warn, [EXTRAS]: { deadlines: { ...DEADLINES, ...deadlines } }, ...options },
    proc,
  )
  onTestFinished(async () => {
    proc.emit('SIGTERM')
    proc.emit('SIGTERM')
    await done
  })
  const logged = (text, times = 1) =>
    eventually(() =>
      expect(
        lines.filter((line) => line.includes(text)),
        lines.join('\n'),
      ).toHaveLength(times),
    )
  return { ...app, lines, proc, done, logged }
}
