// What a release's `plugin add` installed must start, and be upgraded and removed, as it lies.
import { cpSync, lstatSync, mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { projectRoot, writeFiles } from '../support/scratch.ts'
import { OK, product, says } from '../tools/plugin/support.ts'

it("opens a user's folder of layout 1, whose host has moved since", async () => {
  const { plugin, run, folder, has } = product()
  cpSync(join(projectRoot, 'fixtures/released/user-folder'), folder, { recursive: true })
  renameSync(join(folder, '_node_modules'), join(folder, 'node_modules'))
  mkdirSync(join(folder, 'node_modules/@cordisjs'))
  for (const name of ['acme', 'cordis', 'cordis-boot', '@cordisjs/plugin-loader'])
    symlinkSync(join(folder, '../old-host/node_modules', name), join(folder, 'node_modules', name))
  const started = await run()
  expect(started).toMatchObject({ ...OK, stdout: expect.stringContaining('slack {"room":"dev"}') })
  expect(started.stdout).toContain('one')

  writeFiles(folder, {
    '../v2/package.json':
      '{ "name": "acme-plugin-slack", "version": "2.0.0", "main": "index.js", "type": "module" }',
    '../v2/index.js': says('second'),
  })
  expect(await plugin('add', join(folder, '../v2'))).toMatchObject({
    ...OK,
    stdout: 'upgraded acme-plugin-slack from 1.0.0 to 2.0.0\n',
  })
  expect(lstatSync(join(folder, 'node_modules/suite')).isDirectory()).toBe(true)
  expect(await plugin('remove', 'suite')).toMatchObject(OK)
  expect(await run()).toMatchObject({
    ...OK,
    stdout: expect.stringContaining('second {"room":"dev"}'),
  })
  expect(has('suite')).toBe(false)
  expect(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).dependencies).toEqual({})
})
