import { onTestFinished, vi } from 'vitest'
import { ownProcess } from '../../src/bin/index.ts'
import { boot, loadEnv } from '../../src/index.ts'
import { fakeProcess } from './fake-process.ts'

const CORDIS_BOOT = {
  commands: { run: { summary: 'Start the app.', args: '[config]' } },
  tools: [
    'init',
    'supervise',
    'check',
    'status',
    'explain',
    'graph',
    'config',
    'plugin',
    'enter',
    'serve',
    'schema',
  ],
}

/** Runs a bin with these options inside this process, where coverage sees it. */
export function startOwnBin(name, options, args, file) {
  const fake = fakeProcess(args, name, file)
  const started = (async () => {
    const launch = await ownProcess(name, options, fake.proc)
    const env = loadEnv(name, await launch.envOptions(launch.config))
    const ctx = await boot(name, launch.config, launch.bootOptions(env))
    launch.ready(ctx)
    return ctx
  })().catch((error) => void fake.proc.emit('uncaughtException', error))
  return { ...fake, started }
}

export const startCli = (...args) => startOwnBin('cordis-boot', CORDIS_BOOT, args)

export const runCli = (...args) => startCli(...args).exited

/** Gives this process a working folder and more variables, until the test ends. */
export function workIn(dir, env = {}) {
  const previous = process.cwd()
  process.chdir(dir)
  onTestFinished(() => process.chdir(previous))
  for (const [name, value] of Object.entries<string>(env)) vi.stubEnv(name, value)
}
