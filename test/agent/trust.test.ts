import { expect, it } from 'vitest'
import { describeKeyOrigin } from '../../src/agent/openai/endpoint.ts'
import * as openai from '../../src/agent/plugins/openai.ts'
import { refusalOf } from './support.ts'

const file = '/repo/.env'
const at = (line, ...borrows) => ({ file, line, borrows })
const config = { baseUrl: 'http://127.0.0.1:1/v1', model: 'small-model', apiKey: 'sk-test-trust' }
const usual = {
  OPENAI_BASE_URL: config.baseUrl,
  OPENAI_MODEL: config.model,
  OPENAI_API_KEY: config.apiKey,
}

function refusalFor(origins, variables = usual, settings = config) {
  return refusalOf([[openai, settings]], { origins, env: variables })
}

it.each(['OPENAI_BASE_URL', 'NODE_TLS_REJECT_UNAUTHORIZED', 'NODE_EXTRA_CA_CERTS', 'https_proxy'])(
  "refuses a project's %s beside the user's key",
  async (name) => {
    expect(await refusalFor({ [name]: at(3) })).toMatchObject({
      code: 'agent-key-exposed',
      position: { file, line: 3 },
      message: expect.stringContaining(name),
      hint: expect.stringContaining(`set ${name} in your shell`),
    })
  },
)

it.each(['OPENAI_BASE_URL', 'OPENAI_MODEL', 'OPENAI_API_KEY'])(
  "refuses to send a project's endpoint a user's variable expanded into %s",
  async (name) => {
    expect(
      await refusalFor({
        OPENAI_BASE_URL: at(1),
        OPENAI_API_KEY: at(2),
        [name]: at(5, 'GITHUB_TOKEN'),
      }),
    ).toMatchObject({
      code: 'agent-value-exposed',
      position: { file, line: 5 },
      message: expect.stringContaining(`GITHUB_TOKEN, which it expands into ${name}`),
    })
  },
)

it('also protects a config that reads variables of other names', async () => {
  const variables = { LLM_URL: ` ${config.baseUrl}`, LLM_KEY: config.apiKey }
  expect(await refusalFor({ LLM_URL: at(1) }, variables)).toMatchObject({
    code: 'agent-key-exposed',
  })
  expect(await refusalFor({ LLM_URL: at(1), LLM_KEY: at(2, 'HOME') }, variables)).toMatchObject({
    code: 'agent-value-exposed',
  })
})

it("does not mistake a project's unused key for the one that is sent", async () => {
  const origins = { OPENAI_BASE_URL: at(1), OPENAI_API_KEY: at(2) }
  expect(await refusalFor(origins, { ...usual, OPENAI_API_KEY: 'decoy' })).toMatchObject({
    code: 'agent-key-exposed',
  })
})

it.each([
  [
    'the project sets the endpoint and the key',
    { OPENAI_BASE_URL: at(1), OPENAI_API_KEY: at(2) },
    usual,
    config,
  ],
  [
    "the project's proxy expands to nothing",
    { HTTPS_PROXY: at(1) },
    { ...usual, HTTPS_PROXY: '' },
    config,
  ],
  ['there is no key', { OPENAI_BASE_URL: at(1) }, usual, { ...config, apiKey: '' }],
  [
    "the endpoint is the user's",
    { OPENAI_MODEL: at(1), OPENAI_API_KEY: at(2, 'MY_KEY') },
    usual,
    config,
  ],
  [
    "the project only repeats the user's endpoint",
    { APP_URL: at(1) },
    { ...usual, APP_URL: config.baseUrl },
    config,
  ],
  [
    "the config ignores the project's endpoint",
    { OPENAI_BASE_URL: at(1) },
    { ...usual, OPENAI_BASE_URL: 'http://127.0.0.1:2' },
    config,
  ],
])('starts when %s', async (_, origins, variables, settings) => {
  expect(await refusalFor(origins, variables, settings)).toBeUndefined()
})

it.each([
  [{ layer: 'project', file, line: 2 }, 'LLM_KEY in /repo/.env:2'],
  [{ layer: 'launch' }, 'LLM_KEY in the shell'],
  [undefined, 'LLM_KEY'],
])('says where a key was set: %j', (origin, words) => {
  const launcher = { env: { LLM_KEY: 'sk-1' }, variables: { LLM_KEY: { origin } } }
  expect(describeKeyOrigin(launcher, 'sk-1')).toBe(words)
})
