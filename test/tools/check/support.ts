import { join } from 'node:path'
import { createApp, envOf } from '../../../src/app/app.ts'
import { checkTree } from '../../../src/tools/check/check.ts'

/** Plain `check` of the `cordis.yml` in `dir`, in this process. */
export async function checkProject(dir, options = {}, timeout = 30_000) {
  const app = createApp({ name: 'shop', config: join(dir, 'cordis.yml'), ...options })
  const { checked, problems } = await checkTree({ kind: 'check', app }, envOf(app), timeout)
  return { ...checked, problems }
}
