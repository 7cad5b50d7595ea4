#!/usr/bin/env node
import { assertFrontEnd } from '../src/agent/serve.ts'
import { ownProcess } from '../src/bin/index.ts'
import { boot, installFailLoud, loadEnv, resolveConfigPath } from '../src/index.ts'

const name = 'cordis-stdio-agent'

installFailLoud(name)
const launch = await ownProcess(name, {
  agent: true,
  usedVariables: ['OPENAI_*'],
  defaultConfig: new URL('stdio-agent.cordis.yml', import.meta.url),
  summary: 'Chat with a model on stdin and stdout.',
})
const config = resolveConfigPath(launch.configPath, launch.snapshotMode)
const env = loadEnv(name, await launch.envOptions(config))
const ctx = await boot(name, config, launch.bootOptions(env))
assertFrontEnd(ctx)
launch.ready(ctx)
