#!/usr/bin/env node
import { assertFrontEnd } from '../src/agent/serve.ts'
import { preferUserSetup } from '../src/agent/user-setup.ts'
import { ownProcess } from '../src/bin/index.ts'
import { boot, installFailLoud, loadEnv, resolveConfigPath } from '../src/index.ts'

const name = 'cordis-acp-agent'

installFailLoud(name)
// What follows `--` belongs to the plugins.
const isSetup = process.argv.find((word) => word === '--setup' || word === '--') === '--setup'
const launch = await ownProcess(name, {
  agent: !isSetup,
  flags: { setup: { type: 'boolean', description: 'ask for a model, try it and save it' } },
  // Only the variables that the config names are in use.
  usedVariables: [],
  defaultConfig: new URL('acp-agent.cordis.yml', import.meta.url),
  summary: 'Speak the Agent Client Protocol on stdin and stdout.',
})
if (isSetup) process.exit(await (await import('../src/agent/setup.ts')).setUp(name, process))
const config = resolveConfigPath(launch.configPath, launch.snapshotMode)
const env = loadEnv(name, preferUserSetup(await launch.envOptions(config)))
const ctx = await boot(name, config, launch.bootOptions(env))
assertFrontEnd(ctx)
launch.ready(ctx)
