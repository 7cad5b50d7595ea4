import { join } from 'node:path'
import { expect, it } from 'vitest'
import { boot } from '../../src/index.ts'
import { scratch } from '../support/scratch.ts'

async function codesOf(optional, inject) {
  const dir = scratch({
    'cordis.yml': `- name: ./model.mjs\n  optional: ${optional}\n- name: ./chat.mjs\n`,
    'model.mjs':
      "export const provide = 'model'\nexport function apply() { throw new Error('no key') }\n",
    'chat.mjs': `export const inject = ${JSON.stringify(inject)}\nexport function apply() {}\n`,
  })
  const { problems } = await boot('app', join(dir, 'cordis.yml'), { warn() {} }).catch(
    (error) => error,
  )
  return problems.map(({ code }) => code)
}

it('does not blame an entry for waiting on what a failed one promised', async () => {
  expect(await codesOf(false, ['model'])).not.toContain('service-unmet')
})

it('still does when the failed one is optional, or the entry waits for more', async () => {
  expect(await codesOf(true, ['model'])).toContain('service-unmet')
  expect(await codesOf(false, ['model', 'database'])).toContain('service-unmet')
})
