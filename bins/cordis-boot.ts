#!/usr/bin/env node
import { ownProcess } from '../src/bin/index.ts'
import { boot, installFailLoud, loadEnv, resolveConfigPath } from '../src/index.ts'

const name = 'cordis-boot'

installFailLoud(name)
const launch = await ownProcess(name, {
  summary: 'Start, check and explain a cordis app. The config defaults to ./cordis.yml.',
  commands: { run: { summary: 'Start the app.', args: '[config]' } },
  tools: [
    'init',
    'supervise',
    'check',
    'status',
    'explain',
    'graph',
    'config',
    'plugin',
    'enter',
    'serve',
    'schema',
  ],
})
const config = resolveConfigPath(launch.configPath, launch.snapshotMode)
const env = loadEnv(name, await launch.envOptions(config))
launch.ready(await boot(name, config, launch.bootOptions(env)))
