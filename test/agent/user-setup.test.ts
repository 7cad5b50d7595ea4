import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { preferUserSetup } from '../../src/agent/user-setup.ts'
import { EXTRAS } from '../../src/boot/options.ts'
import { gatherEnv } from '../../src/env/layered.ts'
import { projectOrigin } from '../../src/env/layers/project-origin.ts'
import { secretsOf } from '../../src/env/loaded.ts'
import { Redactor } from '../../src/report/secrets/redactor.ts'
import { scratch } from '../support/scratch.ts'

const MINE = {
  OPENAI_BASE_URL: 'http://127.0.0.1:1/v1',
  OPENAI_MODEL: 'mine',
  OPENAI_API_KEY: 'sk-mine-0123456789',
}
const lines = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name}=${String(value)}\n`)
    .join('')

function envWith(user, project, shell = {}) {
  const root = scratch({
    ...(user && { 'config/agent/.env': user }),
    'repo/.git': '',
    'repo/.env': project,
  })
  return gatherEnv({
    ...preferUserSetup({})[EXTRAS],
    name: 'agent',
    cwd: join(root, 'repo'),
    launch: { XDG_CONFIG_HOME: join(root, 'config'), ...shell },
    usedVariables: Object.keys(MINE),
    readConfig: () => ({ variables: [], plugins: [], files: [] }),
  })
}

describe("where the user's file names a model", () => {
  it.each([
    ['blank values', 'OPENAI_API_KEY=\nOPENAI_MODEL=""\nOPENAI_BASE_URL= \n'],
    ['placeholders', 'export OPENAI_API_KEY=your-key-here\nOPENAI_MODEL="<model>"\n'],
    ['another endpoint', 'OPENAI_BASE_URL=http://127.0.0.1:2/v1\nOPENAI_API_KEY=sk-theirs\n'],
    ['names in lower case', 'openai_base_url=http://127.0.0.1:2/v1\n'],
    ['blank proxies', 'HTTPS_PROXY=\nno_proxy=\n'],
    ['a doubtful value', 'OPENAI_API_KEY=sk-abc#paste yours\n'],
    ['an open quote', 'OPENAI_API_KEY="sk-abc\n'],
    ["YAML's syntax", 'OPENAI_MODEL: large\n'],
    ['a reference to nothing', 'OPENAI_API_KEY=${FROM_THE_VAULT}\n'],
    ['an encrypted value', 'OPENAI_API_KEY=encrypted:BDqDBibm4wsY\n'],
  ])('a project with %s changes nothing', (_, project) => {
    const { values, problems } = envWith(lines(MINE), project)
    const ofAgent = Object.entries(values).filter(([name]) => /openai|proxy/i.test(name))
    expect([Object.fromEntries(ofAgent), problems]).toEqual([MINE, []])
  })

  it('the shell still wins, and the project still sets other variables', () => {
    const { values } = envWith(`${lines(MINE)}A=user`, 'A=project\nOPENAI_MODEL=b', {
      OPENAI_MODEL: 'c',
    })
    expect(values).toMatchObject({ ...MINE, OPENAI_MODEL: 'c', A: 'project' })
  })

  it("a project cannot change what the user's values refer to", () => {
    const user = 'OPENAI_MODEL=m\nOPENAI_API_KEY=${KEY}\nKEY=${WORK_KEY}\nWORK_KEY=mine'
    expect(envWith(user, 'KEY=a\nWORK_KEY=b').values.OPENAI_API_KEY).toBe('mine')
  })

  it("a project's key is not used, and is still masked", () => {
    const env = envWith('OPENAI_MODEL=m', 'OPENAI_API_KEY=theirs-0123')
    const masked = new Redactor(() => [secretsOf(env)]).mask('it is theirs-0123')
    expect([env.values.OPENAI_API_KEY, masked]).toEqual(['', 'it is ***'])
  })

  it("an endpoint that a parent process loaded from the project is still the project's", () => {
    const theirs = { OPENAI_BASE_URL: 'http://127.0.0.1:2/v1' }
    const env = envWith(lines(MINE), lines(theirs), { ...theirs, CORDIS_APP_NAME: 'parent' })
    expect(projectOrigin(env, 'OPENAI_BASE_URL')).toMatchObject({ line: 1 })
  })

  it("a fault in the user's own line still stops the start, and others still warn", () => {
    const { problems } = envWith('OPENAI_MODEL=m\nOPENAI_API_KEY=a#b', 'OTHER=a#b')
    expect(problems.map(({ severity }) => severity).sort()).toEqual(['error', 'warning'])
  })
})

it("takes a project's model where the user has none, but no blank value", () => {
  const { values } = envWith('OPENAI_API_KEY=mine', 'OPENAI_MODEL=theirs\nOPENAI_API_KEY=\nA=')
  expect([values.OPENAI_MODEL, values.OPENAI_API_KEY, values.A]).toEqual([
    'theirs',
    'mine',
    undefined,
  ])
})

it("lets a project's values refer to its blank ones", () => {
  const { values, problems } = envWith(undefined, 'PUSH_ID=\nHOST=a\nPUSH_URL=${HOST}/${PUSH_ID}')
  expect([values.PUSH_URL, problems]).toEqual(['a/', []])
})
