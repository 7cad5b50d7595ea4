import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it } from 'vitest'
import { install, projectRoot, scratch } from '../support/scratch.ts'
import { runNode } from '../support/spawn.ts'

const project = (files) => install(scratch(files), 'cordis-boot')

describe('the built package', () => {
  const run = (files, code, flags = []) =>
    runNode(
      [...flags, '--input-type=module', '-e', `import { loadEnv } from 'cordis-boot'\n${code}`],
      { cwd: project(files) },
    )

  it('computes checksums with the inlined glob library', async () => {
    const code = `import { defineEnv } from 'cordis-boot/env'
      const declarations = defineEnv({ checksums: { default: ['.env'] } })
      console.log(loadEnv('app', { declarations }).values.CORDIS_CHECKSUM)`
    expect((await run({ '.env': 'A=1' }, code)).stdout).toMatch(/^[\da-f]{64}\n$/)
  })

  it('ends the search for .env at a folder that --permission does not grant', async () => {
    const dir = project({ '.git/HEAD': '', '.env': 'A=above', 'app/.env.local': 'B=granted' })
    const permission = process.allowedNodeEnvironmentFlags.has('--permission')
      ? '--permission'
      : '--experimental-permission'
    const granted = [projectRoot, join(dir, 'app')].map((folder) => `--allow-fs-read=${folder}`)
    const code = `const { loadEnv } = await import('${pathToFileURL(join(projectRoot, 'dist/src/index.js')).href}')
      const { A, B } = loadEnv('app', {}).values
      console.log(A, B)`
    const args = [permission, '--no-warnings', ...granted, '--input-type=module', '-e', code]
    expect(await runNode(args, { cwd: join(dir, 'app') })).toMatchObject({
      stdout: 'undefined granted\n',
      stderr: '',
    })
  })

  const many = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join('')
  it.each([
    ['doubling', `V0=x\n${many(60, (n) => `V${n + 1}=\${V${n}}\${V${n}}\n`)}`, '4 MiB'],
    [
      'fan-out',
      `A=${many(50_000, (n) => `\${U${n}:-}`)}\n${many(9000, (n) => `V${n}=\${A}\n`)}`,
      '4 MiB',
    ],
  ])('reports the limit on %s, under a small heap', async (_, text, limit) => {
    const code = "try { loadEnv('app', {}) } catch ({ message }) { console.log(message) }"
    expect(await run({ '.env': text }, code, ['--max-old-space-size=256'])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`limit of ${limit}`),
    })
  })
})
