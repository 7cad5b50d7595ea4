import { readdirSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { describe, expect, it } from 'vitest'
import { defineEnv, field } from '../../src/env/index.ts'
import { gatherEnv } from '../../src/env/layered.ts'
import { scratch } from '../support/scratch.ts'
import { codesOf, gatherIn } from './support.ts'

describe('precedence', () => {
  const order = [
    'a default',
    'home/.config/shop/.env',
    '.env',
    '.env.local',
    '.env.prod',
    '.env.prod.local',
    'the launch environment',
    '--env',
  ]
  const layers = [
    'default',
    'user',
    'project',
    'project',
    'project',
    'project',
    'launch',
    'override',
  ]

  it.each(order.slice(1).map((high, at) => [high, order[at], layers[at + 1]]))(
    'lets %s beat %s',
    (high, low, layer) => {
      const from = (source) => ([low, high].includes(source) ? source : undefined)
      const { env } = gatherIn(
        Object.fromEntries(
          order
            .slice(1, 6)
            .filter(from)
            .map((file) => [file, `A=${file}`]),
        ),
        {
          mode: 'prod',
          declarations: defineEnv({ variables: { A: field.text({ default: from('a default') }) } }),
          launch: { A: from('the launch environment') },
          overrides: { A: from('--env') },
        },
      )
      expect(env.variables.A).toMatchObject({
        value: high,
        origin: { layer },
        shadowed: [{ value: low }],
      })
    },
  )

  it('lets a computed value beat --env, which is an error unless it was inherited', () => {
    const { env, lines } = gatherIn(
      {},
      { overrides: { CORDIS_APP_NAME: 'x' }, launch: { CORDIS_CONFIG_DIR: 'x' } },
    )
    expect(env.values.CORDIS_APP_NAME).toBe('shop')
    expect(lines).toEqual(['shop: CORDIS_APP_NAME is computed, and cannot be set'])
  })

  it.each([
    ['the mode option beat --env', { mode: 'a', overrides: { CORDIS_MODE: 'b' } }],
    [
      'a mode from --env beat the launch environment',
      { overrides: { CORDIS_MODE: 'a' }, launch: { CORDIS_MODE: 'b' } },
    ],
    ['the launch environment choose the mode', { launch: { CORDIS_MODE: 'a' } }],
  ])('lets %s', (_, options) => {
    const { env } = gatherIn({ '.env.a': 'A=a', '.env.b': 'A=b' }, options)
    expect(env).toMatchObject({ mode: 'a', values: { CORDIS_MODE: 'a', A: 'a' } })
  })
})

describe('the search for .env files', () => {
  /** `tree` maps the paths that exist to their text. */
  const search = (tree, launch = {}) => {
    const root = scratch(tree)
    const env = gatherEnv({
      name: 'shop',
      cwd: join(root, 'r/p/src'),
      launch: { HOME: join(root, 'h'), ...launch },
    })
    return { ...env, files: env.files.map((file) => file.replace(root, '')) }
  }

  it.each([
    [
      'goes up to the repository root, past a package',
      { '/r/.git': '', '/r/p/package.json': '', '/r/.env': 'A=1' },
      '1',
    ],
    ['stops at the repository root', { '/r/p/.git': '', '/r/.env': 'A=1' }, undefined],
    [
      'goes up to a package outside a repository',
      { '/r/p/package.json': '', '/r/p/.env': 'A=1' },
      '1',
    ],
    ['stops at that package', { '/r/p/package.json': '', '/r/.env': 'A=1' }, undefined],
    ['does not go up without a repository or a package', { '/r/p/.env': 'A=1' }, undefined],
    [
      'takes only the nearest folder that has any file',
      { '/r/.git': '', '/r/p/.env.local': '', '/r/.env': 'A=1' },
      undefined,
    ],
  ])('%s', (_, tree, value) => {
    expect(search(tree).values.A).toBe(value)
  })

  it('lists the files that do not exist yet', () => {
    expect(search({ '/r/p/.git': '' }, { XDG_CONFIG_HOME: resolve('/x') }).files).toEqual(
      ['/x/shop/.env', '/r/p/src/.env', '/r/p/src/.env.local', '/r/p/.env', '/r/p/.env.local'].map(
        (path) => resolve(path),
      ),
    )
  })

  it('reads extra files with lower precedence than the usual ones', () => {
    const { dir, again } = gatherIn({ '.env': 'A=usual', 'more/.env': 'A=more\nB=more' })
    expect(again({ alsoRead: [join(dir, 'more/.env')] }).values).toMatchObject({
      A: 'usual',
      B: 'more',
    })
  })

  it('reads no file in replay', () => {
    const env = search(
      { '/r/p/src/.env': 'A=1', '/h/.config/shop/.env': 'A=1' },
      { CORDIS_SNAPSHOT: 'replay' },
    )
    expect(env.values.A).toBeUndefined()
    expect(env).toMatchObject({ files: [], settings: { snapshotMode: 'replay' } })
  })
})

describe('the CORDIS_* variables', () => {
  it('are typed, and their defaults stay out of the environment', () => {
    const { env, lines } = gatherIn(
      { '.env': 'CORDIS_DEBUG=On\nCORDIS_SNAPSHOT=' },
      { launch: { CORDIS_SHARED: '{}', CORDIS_CHECKSUM: 'x', CORDIS_MODE: '' } },
    )
    expect(env.settings).toEqual({
      debug: true,
      strict: false,
      timeout: 30_000,
      httpHost: '127.0.0.1',
      banner: 'auto',
    })
    expect(env.values.CORDIS_BOOT_TIMEOUT_MS).toBeUndefined()
    expect(lines).toEqual([])
  })

  it.each([
    [
      { CORDIS_SNAPSHOT: 'repaly' },
      'shop: CORDIS_SNAPSHOT on the command line must be one of record, replay; did you mean "replay"?',
    ],
    [{ CORDIS_SNAPSHOT: 'replay ' }, 'shop: CORDIS_SNAPSHOT on the command line must be'],
    [{ CORDIS_BOOT_TIMEOUT_MS: '5s' }, 'shop: CORDIS_BOOT_TIMEOUT_MS on the command line must be'],
    [
      { CORDIS_DEBGU: '1' },
      'shop: warning: CORDIS_DEBGU on the command line is not a declared variable; did you mean "CORDIS_DEBUG"?',
    ],
  ])('report %j', (overrides, line) => {
    expect(gatherIn({}, { overrides }).lines).toEqual([expect.stringContaining(line)])
  })

  it.each(['x/../secret', 'x\\y', '..', 'c:x'])('refuse the mode %s', (mode) => {
    const { env } = gatherIn({ secret: 'A=1' }, { mode })
    expect(env.values.A).toBeUndefined()
    expect(env.mode).toBeUndefined()
    expect(env.problems).toMatchObject([{ code: 'env-invalid', severity: 'error' }])
  })

  it.each(['CORDIS_SNAPSHOT', 'CORDIS_MODE', 'CORDIS_HTTP_HOST'])('refuse %s in a file', (name) => {
    const { env } = gatherIn({ '.env': `${name}=replay` })
    expect(env.values[name]).toBeUndefined()
    expect(env.problems).toMatchObject([
      { code: 'env-launch-only', severity: 'error', position: { line: 1 } },
    ])
  })
})

describe('the state folder', () => {
  it.each([
    ['under the home folder', {}, {}, 'home/.local/state/cordis-boot'],
    ['where a file says, from that file', { '.env': 'CORDIS_STATE_DIR=state' }, {}, 'state'],
    [
      'where the shell says, from the working directory',
      {},
      { CORDIS_STATE_DIR: 'state' },
      'src/state',
    ],
    ['under ~', { '.env': 'CORDIS_STATE_DIR=~/state' }, {}, 'home/state'],
  ])('is %s', (_, files, launch, root) => {
    const { dir, env } = gatherIn(files, { launch, cwd: 'src' })
    expect(dirname(env.stateDir)).toBe(join(dir, root))
  })

  it('depends on the config, and not on the bin', () => {
    const { env, again } = gatherIn({})
    expect(again({ name: 'other' }).stateDir).toBe(env.stateDir)
    expect(again({ config: 'other.yml' }).stateDir).not.toBe(env.stateDir)
  })
})

it('changes neither process.env nor any file, and returns a frozen result', () => {
  const before = { ...process.env }
  const { dir, env } = gatherIn(
    { '.env': 'A=1' },
    { declarations: defineEnv({ checksums: { default: ['.env'] } }) },
  )
  expect({ ...process.env }).toEqual(before)
  expect(readdirSync(dir).sort()).toEqual(['.env', '.git'])
  expect(
    [env, env.values, env.variables, env.problems, env.declared.values].every(Object.isFrozen),
  ).toBe(true)
})

it('makes a file past the size limit fatal', () => {
  expect(gatherIn({ '.env': '#'.repeat((1 << 20) + 1) }).env.problems).toMatchObject([
    { code: 'env-file-too-large', severity: 'error' },
  ])
})

it('lets a reference see the default that replaces an invalid value', () => {
  const { env } = gatherIn(
    { '.env': 'URL=h:${PORT}\nPORT=x' },
    {
      declarations: defineEnv({
        variables: { PORT: field.integer({ default: 80, lenient: true }) },
      }),
    },
  )
  expect(env.values.URL).toBe('h:80')
  expect(codesOf(env)).toEqual(['env-invalid'])
})

it('masks a secret that a message quotes', () => {
  const variables = {
    SEED: field.text({ secret: true }),
    UNSET_TOKEN: field.text({ optional: true }),
    N: field.text({
      default: (env) => {
        throw new Error(env.SEED)
      },
    }),
  }
  const { env } = gatherIn(
    { '.env': 'SEED=plain-to-see' },
    { declarations: defineEnv({ variables }) },
  )
  expect(env.problems[0].message).toContain('N failed in the "default" layer: ***')
  expect(env.secrets).toEqual(['SEED', 'UNSET_TOKEN'])
})
