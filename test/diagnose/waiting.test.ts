import { describe, expect, it, vi } from 'vitest'
import { bootPlugins } from '../boot/support.ts'
import { QUICK } from '../support/app.ts'

const idle = () => {}
const down = () => {
  throw 'db is down'
}
const times = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join('\n')
const chain = times(300, (n) => `- { name: cordis:idle, inject: [step${n}] }`)

describe('entries that wait', () => {
  it('share one line behind a failure', async () => {
    const { lines } = await bootPlugins(`- name: cordis:down\n${chain}`, { down, idle })
    expect(lines).toEqual([
      'shop: cordis.yml:1:3: cordis:down failed to start: db is down',
      'shop: cordis.yml:2:3: cordis:idle waits for service "step0", and 299 more entries wait too (cordis:idle)',
    ])
  })

  it.each([
    'name: cordis:include, disabled: true, config: { path: gone.yml }',
    'name: cordis:group, group: true, disabled: !!js "true", config: []',
  ])('are the only fault beside { %s }', async (other) => {
    const config = `- { name: cordis:idle, inject: [db] }\n- { ${other} }`
    const { codes } = await bootPlugins(config, { idle })
    expect(codes).toEqual(['service-unmet'])
  })

  it('are told of the launcher, which no entry provides', async () => {
    const { lines } = await bootPlugins('- { name: cordis:idle, inject: [lancher] }', { idle })
    expect(lines).toEqual([expect.stringContaining('did you mean "launcher"?')])
  })

  it('share a line when they wait for the same', async () => {
    const { lines } = await bootPlugins(
      times(2, () => '- { name: cordis:idle, inject: [db] }'),
      { idle },
    )
    expect(lines).toEqual([expect.stringContaining('"db", and 1 more entry waits too')])
  })

  it('are summed up past a few lines', async () => {
    const { lines } = await bootPlugins(chain, { idle })
    expect(lines).toHaveLength(5)
    expect(lines[4]).toContain('"step4", and 295 more entries wait too')
  })

  it('keep a line of their own for a typo, and a warning stays one', async () => {
    const config = `
      - name: cordis:down
      - name: cordis:store
      - { name: cordis:idle, inject: [db] }
      - { name: cordis:idle, inject: [stoer] }
      - { name: cordis:idle, inject: [db], optional: true }`
    const store = (ctx) => void ctx.provide('store', {})
    const { error } = await bootPlugins(config, { down, idle, store })
    expect(error.problems.slice(1)).toMatchObject([
      { severity: 'error', hint: 'did you mean "store"?' },
      { severity: 'error', message: 'cordis:idle waits for service "db"' },
      { severity: 'warning' },
    ])
  })
})

describe('a provider that declares its service', () => {
  const deadlines = { ...QUICK, service: 20 }
  const late = { provide: 'db', apply: (ctx) => void setTimeout(() => ctx.provide('db', {}), 300) }

  it('has until the deadline to provide it', async () => {
    const config = '- name: cordis:late\n- { name: cordis:idle, inject: [db] }'
    expect((await bootPlugins(config, { late, idle }, { deadlines })).codes).toEqual([])
  })

  it('has that long behind an entry that may wait', async () => {
    const web = { inject: ['db'], provide: 'web', apply: (ctx) => void ctx.provide('web', {}) }
    const config = `
      - name: cordis:late
      - { name: cordis:web, mayWait: true }
      - { name: cordis:idle, inject: [web] }`
    expect((await bootPlugins(config, { late, web, idle }, { deadlines })).codes).toEqual([])
  })

  it('has that long to make it ready', async () => {
    const apply = (ctx) => {
      let isReady = false
      ctx.reflect.provide('db', {}, () => isReady)
      setTimeout(() => {
        isReady = true
        ctx.reflect.notify(['db'])
      }, 300)
    }
    const config = '- name: cordis:db\n- { name: cordis:idle, inject: [db] }'
    const db = { provide: 'db', apply }
    expect((await bootPlugins(config, { db, idle }, { deadlines })).codes).toEqual([])
  })

  it('does not hold up the start for an optional entry', async () => {
    const config = '- name: cordis:mute\n- { name: cordis:idle, inject: [db], optional: true }'
    const mute = { provide: ['db', Symbol('odd')], apply: idle }
    const { warnings } = await bootPlugins(config, { mute, idle }, { deadlines, timeout: 1e9 })
    expect(warnings).toEqual([expect.stringContaining('has yet to provide')])
  })
})

it('takes a function named "inject" for no list of services, as cordis does', async () => {
  const a = { inject: () => 'a helper', apply: idle }
  expect((await bootPlugins('- name: cordis:a', { a })).codes).toEqual([])
})

describe('mayWait', () => {
  it('lets an entry wait in silence, and start when its service comes', async () => {
    const web = vi.fn()
    const { ctx, warnings } = await bootPlugins(
      '- { name: cordis:web, inject: [server], mayWait: true }',
      { web: () => void web() },
    )
    expect(warnings).toEqual([])
    ctx.provide('server', {})
    await vi.waitFor(() => expect(web).toHaveBeenCalledOnce())
  })

  it('excuses neither a failure nor those that wait behind it', async () => {
    const web = { inject: ['server'], provide: 'web', apply: idle }
    const failed = await bootPlugins('- { name: cordis:down, mayWait: true }', { down })
    const behind = await bootPlugins(
      '- { name: cordis:web, mayWait: true }\n- { name: cordis:idle, inject: [web] }',
      { web, idle },
    )
    expect(failed.codes).toEqual(['start-failed'])
    expect(behind.lines).toEqual([
      expect.stringMatching(/cordis:web has yet to provide, since it waits for "server"$/),
    ])
  })

  it("is not what a tool's maxWait means", async () => {
    expect((await bootPlugins('- { name: cordis:idle, maxWait: 5 }', { idle })).codes).toEqual([])
  })
})

it.each([
  ['databse', ['has a child plugin that waits for service "databse"; did you mean "database"?']],
  ['database2', []],
  ['databases', []],
  ['mailer', []],
  ['databas', []],
])('warns of a child that waits for %s only if that is a typo', async (service, expected) => {
  const a = (ctx) => {
    ctx.provide('database', {})
    ctx.inject([service], () => {})
  }
  const { warnings } = await bootPlugins('- name: cordis:a', {
    a: { apply: a, provide: 'databas' },
  })
  expect(warnings).toEqual(expected.map((text) => expect.stringContaining(text)))
})

it('fails on a warning in strict mode', async () => {
  const config = '- { name: cordis:down, optional: true }'
  expect((await bootPlugins(config, { down }, { strict: true })).codes).toEqual(['start-failed'])
  vi.stubEnv('CORDIS_STRICT', '1')
  expect((await bootPlugins(config, { down })).codes).toEqual(['start-failed'])
  expect((await bootPlugins(config, { down }, { strict: false })).codes).toEqual([])
})

it('starts nothing in strict mode when the config itself shows a doubt', async () => {
  const ran = vi.fn()
  const config = `
    - { name: cordis:a, config: "\${PATH}:bin" }
    - { name: cordis:a, disabled: true, config: 1234567890123456789 }`
  const { codes } = await bootPlugins(config, { a: () => void ran() }, { strict: true })
  expect(codes).toEqual(['config-not-expanded'])
  expect(ran).not.toHaveBeenCalled()
})

describe('a slow boot', () => {
  const deadlines = { ...QUICK, slowBoot: 100 }
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

  it('says what it waits for, at growing intervals, and that is no error in strict mode', async () => {
    const db = async (ctx) => void ctx.provide('db', await pause(1200).then(() => ({})))
    const config = '- name: cordis:db\n- { name: cordis:idle, inject: [db] }'
    const { warnings, codes } = await bootPlugins(config, { db, idle }, { deadlines, strict: true })
    expect(codes).toEqual([])
    expect(warnings[0]).toMatch(/after \d s: cordis:db is not up yet, cordis:idle waits for "db"$/)
    expect(warnings.length).toBeLessThanOrEqual(3)
  })

  it('says nothing if the last start has just ended', async () => {
    const busy = async () => {
      await pause(1)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400)
    }
    const options = { deadlines: { ...deadlines, slowBoot: 300 } }
    expect((await bootPlugins('- name: cordis:busy', { busy }, options)).warnings).toEqual([])
  })

  it('names prepare(), and says nothing once the boot is lost', async () => {
    const prepare = () => pause(200)
    const plugins = { down, slow: () => pause(500) }
    const config = '- name: cordis:down\n- name: cordis:slow'
    expect((await bootPlugins('[]', {}, { deadlines, prepare })).warnings).toEqual([
      expect.stringContaining('prepare()'),
    ])
    const late = { ...deadlines, slowBoot: 300 }
    expect((await bootPlugins(config, plugins, { deadlines: late })).warnings).toEqual([])
  })
})
