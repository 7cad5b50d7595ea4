import { join } from 'node:path'
import { expect, it } from 'vitest'
import { scratch, writeFiles } from '../support/scratch.ts'
import { runBin, startBin } from '../support/spawn.ts'

const SHOW = 'export const apply = (ctx, config) => console.error("got", config)'

it("applies the user's patch file to a built-in config, and to no other", async () => {
  const home = scratch({
    'cordis-stdio-agent/cordis.patch.yml': '- insert: [{ name: ./show.mjs, config: mine }]',
    'cordis-stdio-agent/show.mjs': SHOW,
  })
  const cwd = scratch({ 'own.yml': '[]' })
  const stderrOf = async (env, ...args) =>
    (await runBin('cordis-stdio-agent', args, { cwd, env })).stderr
  expect(await stderrOf({ XDG_CONFIG_HOME: home })).toContain('got mine')
  expect(await stderrOf({ XDG_CONFIG_HOME: home }, 'own.yml')).not.toContain('got mine')
  writeFiles(cwd, { '.env': `XDG_CONFIG_HOME=${home}` })
  expect(await stderrOf({})).not.toContain('got mine')
})

it('checks and watches the patch files of a supervised app', async () => {
  const cwd = scratch({
    'cordis.yml': '- { id: a, name: ./a.mjs }',
    'a.mjs': `${SHOW}; setInterval(() => {}, 1000)`,
    'p.yml': '- { id: a, config: one }',
  })
  const args = ['supervise', '--watch', '--mode', 'prod', '--patch', join(cwd, 'p.yml')]
  const app = startBin('cordis-boot', args, { cwd })
  await app.printed('got one')
  writeFiles(cwd, { 'p.yml': '- { id: b, config: two }' })
  await app.printed('not restarting')
  writeFiles(cwd, { 'p.yml': '', 'cordis.prod.patch.yml': '- { id: a, config: prod }' })
  await app.printed('got prod')
  app.child.kill('SIGTERM')
  expect((await app.done).stderr).toContain('p.yml:1:3: this patch is for the id "b"')
})
