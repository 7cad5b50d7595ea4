import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { z } from 'zod'
import { handleOf } from '../../src/boot/handle.ts'
import { saveEdits } from '../../src/edit/save.ts'
import { bootApp } from '../support/app.ts'

export const save = (edits, tree) => saveEdits(edits, tree, () => {})

/** Boots with saving on. `starts` has each config that `cordis:a` was started with. */
export async function start(files, { builtins, ...options } = {}) {
  const starts = []
  const watchers = new Map()
  const apply = (_, config) => {
    if (config?.crash) throw new Error('cold')
    starts.push(config)
  }
  const Config = z.object({ port: z.number(), host: z.string().default('localhost') }).loose()
  const { ctx, dir, warnings, lines } = await bootApp(files, {
    builtins: { a: apply, typed: { Config, apply }, ...builtins },
    prepare: (root) =>
      root.provide('hmr', { watch: (file, changed) => watchers.set(file, changed) }),
    saveEdits: save,
    ...options,
  })
  expect(lines).toEqual([])
  starts.length = 0
  const saved = async (file = 'cordis.yml') => {
    await handleOf(ctx).edits
    await new Promise(setImmediate)
    return readFileSync(join(dir, file), 'utf8')
  }
  const reload = (file = 'cordis.yml') =>
    watchers
      .get(join(dir, file))()
      .then(() => ctx.loader.await())
  const tree = ctx.loader.store.root?.subtree
  return {
    ctx,
    dir,
    warnings,
    starts,
    saved,
    reload,
    tree,
    fiberOf: (id) => tree.resolve(id).fiber,
  }
}
