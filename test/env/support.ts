import { join } from 'node:path'
import { afterEach, beforeEach } from 'vitest'
import { readConfigFacts } from '../../src/config/facts.ts'
import { gatherEnv } from '../../src/env/layered.ts'
import { envState } from '../../src/env/state.ts'
import { formatProblem } from '../../src/report/line.ts'
import { scratch } from '../support/scratch.ts'

/** Gives each test an empty `process.env`, but for its own home folder. */
export function isolateProcessEnv() {
  const saved = { ...process.env }
  const become = (values) => {
    for (const name of Object.keys(process.env)) delete process.env[name]
    Object.assign(process.env, values)
  }
  beforeEach(() => become({ PATH: saved.PATH, HOME: scratch() }))
  afterEach(() => {
    envState.loaded = undefined
    envState.singleFiles.clear()
    become(saved)
  })
}

/** Gathers in a new repository that holds `files`. The home folder is its `home`. */
export function gatherIn(files, { launch = {}, cwd = '.', ...options } = {}) {
  const dir = scratch({ '.git/HEAD': '', ...files })
  const again = (more = {}) =>
    gatherEnv({
      name: 'shop',
      config: join(dir, 'cordis.yml'),
      cwd: join(dir, cwd),
      launch: { HOME: join(dir, 'home'), ...launch },
      readConfig: (source) => readConfigFacts({ ...options, ...source }),
      ...options,
      ...more,
    })
  const env = again()
  return { dir, env, again, lines: linesOf(env.problems, dir) }
}

export const linesOf = (problems, dir) =>
  problems.map((problem) => formatProblem('shop', problem).replaceAll(join(dir, '/'), ''))
export const codesOf = ({ problems }) => problems.map(({ code }) => code)
