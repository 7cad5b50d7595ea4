// Boots random trees with random faults. The boot must fail exactly when there is a fault, report
// each one, and dispose everything that it started.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { handleOf } from '../../src/boot/handle.ts'
import { boot } from '../../src/index.ts'
import { install, scratch } from '../support/scratch.ts'
import { runNode } from '../support/spawn.ts'

const FAULTS = {
  throws: 'start-failed',
  rejects: 'start-failed',
  child: 'child-failed',
  schema: 'plugin-config-invalid',
  expression: 'expression-failed',
  missing: 'module-missing',
  inert: 'no-plugin',
  unmet: 'service-unmet',
  hangs: 'start-unfinished',
}

const rarely = fc.nat(7).map((n) => n === 7)
const { nodes } = fc.letrec((tie) => ({
  nodes: fc.array(
    fc.oneof(
      { maxDepth: 3, depthSize: 'medium' },
      { weight: 3, arbitrary: tie('leaf') },
      tie('container'),
    ),
    { minLength: 1, maxLength: 5 },
  ),
  container: fc.record({
    kind: fc.constantFrom('group', 'include'),
    members: tie('nodes'),
    isolates: fc.boolean(),
    disabled: rarely,
    optional: rarely,
  }),
  leaf: fc.record({
    fault: fc.oneof(
      { weight: 9, arbitrary: fc.constant(undefined) },
      fc.constantFrom(...Object.keys(FAULTS)),
    ),
    needs: fc.array(fc.nat(), { maxLength: 2 }),
    delay: fc.constantFrom(0, 0, 1, 10),
    providesFromChild: fc.boolean(),
    disabled: rarely,
    optional: rarely,
  }),
}))

/** Turns a generated shape into files, plugins, and the problems that they must cause. */
function build(shape, isReversed) {
  const files = {}
  const builtins = {}
  const expected = []
  const running = new Set()
  const healthy = []
  let count = 0

  function plugin(name, { fault, delay, providesFromChild }, inject, service) {
    const provide = async (ctx) => void ctx.provide(service, {})
    return {
      inject,
      Config: {
        '~standard': {
          validate: (value) =>
            fault === 'schema' ? { issues: [{ message: 'refused' }] } : { value },
        },
      },
      apply: (ctx) => {
        ctx.effect(() => {
          running.add(name)
          return () => running.delete(name)
        })
        if (fault === 'throws') throw new Error(name)
        if (fault === 'child') ctx.plugin(() => Promise.reject(new Error(name)))
        return sleep(delay).then(() => {
          if (fault === 'rejects') throw new Error(name)
          if (fault === 'hangs') return new Promise(() => {})
          if (!providesFromChild) return provide(ctx)
          ctx.plugin(provide)
        })
      },
    }
  }

  function leaf(node, { isOff, isOptional, visible }, service) {
    const name = `p${count++}`
    // A plugin injects only healthy plugins that came before it, so no cycle or fault arises by
    // accident.
    const inject = [
      ...(visible.length > 0 ? node.needs.map((n) => visible[n % visible.length]) : []),
      ...(node.fault === 'unmet' ? ['nobody'] : []),
    ]
    builtins[name] = node.fault === 'inert' ? {} : plugin(name, node, inject, service ?? name)
    const specifier = node.fault === 'missing' ? `./${name}.mjs` : `cordis:${name}`
    if (!isOff && node.fault)
      expected.push(`${isOptional ? 'warning' : 'error'} ${FAULTS[node.fault]} ${specifier}`)
    if (!isOff && !node.fault) {
      healthy.push(name)
      visible.push(service ?? name)
    }
    return {
      name: specifier,
      config: node.fault === 'expression' ? { __jsExpr: 'noSuchName' } : undefined,
    }
  }

  /** The first plugin of every isolating container provides the same service, "shared". */
  function list(members, above, isolates) {
    const entries = members.map((node, index) => {
      const scope = {
        ...above,
        isOff: above.isOff || node.disabled,
        isOptional: above.isOptional || node.optional,
      }
      const { disabled, optional } = node
      return {
        ...(node.kind
          ? container(node, scope)
          : leaf(node, scope, isolates && index === 0 ? 'shared' : undefined)),
        disabled,
        optional,
      }
    })
    return isReversed ? entries.reverse() : entries
  }

  function container({ kind, members, isolates }, scope) {
    const visible = isolates
      ? scope.visible.filter((service) => service !== 'shared')
      : scope.visible
    const entries = list(members, { ...scope, visible }, isolates)
    const isolate = isolates ? { shared: true } : undefined
    if (kind === 'group') return { name: 'cordis:group', group: true, isolate, config: entries }
    const path = `part${count++}.json`
    files[path] = JSON.stringify(entries)
    return { name: 'cordis:include', isolate, config: { path } }
  }

  files['cordis.yml'] = JSON.stringify(
    list(shape, { isOff: false, isOptional: false, visible: [] }, false),
  )
  return {
    files,
    builtins,
    expected: expected.toSorted((a, b) => a.localeCompare(b)),
    running,
    healthy,
  }
}

async function checkBoot(shape, isReversed) {
  const { files, builtins, expected, running, healthy } = build(shape, isReversed)
  const warnings = []
  const timeout = expected.some((problem) => problem.includes('start-unfinished')) ? 4000 : 30_000
  const { ctx, problems = [] } = await boot('shop', join(scratch(files), 'cordis.yml'), {
    builtins,
    timeout,
    warn: (line) => warnings.push(line),
  }).then(
    (root) => ({ ctx: root }),
    (error) => error,
  )
  const reported = problems
    .filter(({ code }) => code !== 'stop-unfinished')
    .map(({ severity, code, entry }) => `${severity} ${code} ${entry}`)

  expect(Boolean(ctx)).toBe(!expected.some((problem) => problem.startsWith('error')))
  expect(reported.toSorted((a, b) => a.localeCompare(b))).toEqual(ctx ? [] : expected)
  expect(warnings).toHaveLength(ctx ? expected.length : 0)
  expect(healthy.filter((name) => running.has(name))).toEqual(ctx ? healthy : [])
  if (ctx) await handleOf(ctx).stop(2000)
  expect([...running]).toEqual([])
}

it('boots exactly the healthy trees, and reports every fault', async () => {
  const trials: Promise<unknown>[] = []
  const failures = []
  for (const tree of fc.sample(fc.tuple(nodes, fc.boolean()), { seed: 20261225, numRuns: 200 })) {
    trials.push(
      checkBoot(...tree).catch((reason) => failures.push({ tree: JSON.stringify(tree), reason })),
    )
    // A hanging tree takes its whole deadline, so trials overlap. The pause keeps them from
    // piling up on a slow machine.
    await Promise.race([trials.at(-1), sleep(40)])
  }
  await Promise.all(trials)
  expect(failures).toEqual([])
})

it('leaves no listener, handle or tree behind after 100 boots', async () => {
  const cwd = install(
    scratch({
      'good.yml': '- name: ./timer.mjs\n- { name: cordis:group, config: [{ name: ./timer.mjs }] }',
      'bad.yml': '- name: ./timer.mjs\n- name: ./gone.mjs',
      'timer.mjs': `
        export const apply = (ctx) => {
          const timer = setInterval(() => {}, 1000)
          return () => clearInterval(timer)
        }`,
      'many.mjs': `import { boot, installFailLoud } from 'cordis-boot'
      installFailLoud('shop')
      const roots = []
      const countResources = async () => {
        await new Promise((done) => setTimeout(done, 20))
        gc()
        await new Promise((done) => setTimeout(done, 20))
        return {
          listeners: process.eventNames().map((name) => [name, process.listenerCount(name)]),
          resources: process.getActiveResourcesInfo(),
        }
      }
      const prepare = (ctx) => roots.push(new WeakRef(ctx))
      const once = (n) => boot('shop', n % 2 ? 'bad.yml' : 'good.yml', { prepare })
        .then((ctx) => ctx.fiber.dispose(), () => {})
      await once(0)
      const before = await countResources()
      for (let n = 0; n < 100; n++) await once(n)
      const after = await countResources()
      const alive = roots.filter((root) => root.deref()).length
      console.log(JSON.stringify({ before, after, booted: roots.length, alive }))`,
    }),
    'cordis-boot',
  )
  const { status, stdout, stderr } = await runNode(['--expose-gc', 'many.mjs'], { cwd })
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
  const { before, after, booted, alive } = JSON.parse(stdout)
  expect(after).toEqual(before)
  expect(booted).toBe(101)
  expect(alive).toBeLessThan(10)
})
