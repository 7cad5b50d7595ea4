import { expect, it } from 'vitest'
import { agentRunBy } from '../../../src/tools/supervisor/supervised-app.ts'

const ACP = 'cordis-acp-agent'

it.each([
  [ACP],
  [`./node_modules/.bin/${ACP}`, 'app.yml'],
  [`C:\\npm\\${ACP}.cmd`],
  ['npx', ACP],
  ['npx', '-y', `${ACP}@latest`],
  ['npx', '--package', 'cordis-boot', '--no', ACP],
  ['npx', '-c', `${ACP} app.yml`],
  ['npm', 'exec', '--', ACP],
  ['pnpm', 'dlx', ACP],
  ['/usr/bin/node', '/usr/lib/npm/npx-cli.js', ACP],
  ['node', '--import', './trace.mjs', `dist/${ACP}.js`],
  ['node', '--require=./trace.js', `dist/${ACP}.js`],
  ['node', 'wrap.js', `node_modules/cordis-boot/dist/bins/${ACP}.js`],
  ['env', 'A=1', 'timeout', '5', ACP],
  ['npx', '--offline', '--loglevel', 'silent', '--yes', ACP],
  ['bash', '-euo', 'pipefail', '-c', `${ACP} | cat`],
  ['timeout', '-s', 'INT', '60', ACP],
  ['flock', '/run/lock', ACP],
  ['some-wrapper', '-q', ACP],
  ['some-wrapper', '--quiet', ACP],
  ['cross-env', 'A=1', ACP],
  ['sh', '-c', `if true; then ${ACP}>log; fi`],
  ['dotenvx', 'run', '--', 'npx', ACP],
  ['bash', '-lc', `cd /srv && A=1 exec "${ACP}" 2>log`],
])('finds the agent in %j %j %j', (...command) => {
  expect(agentRunBy(command)).toBe(ACP)
})

it.each([
  ['node', 'app.js', '--log', `${ACP}.log`],
  ['node', 'app.js', '--name', ACP],
  ['node', 'app.js', ACP],
  ['./server', `--name=${ACP}`],
  ['node', `/srv/${ACP}/server.js`],
  ['node', `my-${ACP}.js`],
])('finds none in %j %j %j %j', (...command) => {
  expect(agentRunBy(command)).toBeUndefined()
})
