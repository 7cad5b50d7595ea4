import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { gatherEnv } from '../../src/env/layered.ts'
import { projectOrigin } from '../../src/env/layers/project-origin.ts'
import { scratch } from '../support/scratch.ts'
import { gatherIn } from './support.ts'

/** As on Windows: any spelling finds a variable, and the list has the first that was set. */
function ignoringCase(values) {
  const listed = (name) =>
    Object.keys(values).find((key) => key.toUpperCase() === name.toUpperCase())
  return new Proxy(values, { get: (_, name) => values[listed(name)] })
}

function originOf(name, line, launch, processEnv) {
  const cwd = scratch({ '.env': line })
  const env = gatherEnv({ name: 'agent', cwd, launch: { HOME: join(cwd, 'home'), ...launch } })
  const real = process.env
  onTestFinished(() => void (process.env = real))
  process.env = processEnv
  return projectOrigin(env, name)
}

it("finds a project's variable under another spelling where names ignore case", () => {
  const now = ignoringCase({ API_URL: 'theirs' })
  expect(originOf('API_URL', 'api_url=theirs', { API_URL: 'mine' }, now)).toMatchObject({ line: 1 })
})

it('finds one that nothing else sets there', () => {
  const now = ignoringCase({ Https_Proxy: 'theirs' })
  expect(originOf('HTTPS_PROXY', 'Https_Proxy=theirs', {}, now)).toMatchObject({ line: 1 })
})

it("does not take the user's value for the project's there", () => {
  const now = ignoringCase({ API_KEY: 'mine' })
  expect(originOf('API_KEY', 'api_key=decoy', { API_KEY: 'mine' }, now)).toBeUndefined()
})

it('keeps spellings apart on other systems', () => {
  const now = { API_URL: 'same', api_url: 'same' }
  expect(originOf('API_URL', 'api_url=same', { API_URL: 'same' }, now)).toBeUndefined()
})

it("takes a value for the project's if a parent process could have loaded it from there", () => {
  const files = { '.env': 'A=1\nB=${SHELL_KEY}\nC=file' }
  const { env: parent, again } = gatherIn(files, { launch: { SHELL_KEY: 'key' } })
  const child = again({ launch: { ...parent.values, C: 'shell' } })
  const borrowsOf = (name) => projectOrigin(child, name)?.borrows
  expect([borrowsOf('A'), borrowsOf('B')]).toEqual([[], ['B']])
  expect(['C', 'SHELL_KEY', 'UNSET'].filter(borrowsOf)).toEqual([])
  expect(projectOrigin(gatherIn(files, { launch: { A: '1' } }).env, 'A')).toBeUndefined()
})

it('borrows nothing from a variable that is unset', () => {
  expect(projectOrigin(gatherIn({ '.env': 'A=${UNSET:-x}' }).env, 'A').borrows).toEqual([])
})
