#!/usr/bin/env node
import { boot, installFailLoud, loadEnv, resolveConfigPath } from 'cordis-boot'
import { ownProcess } from 'cordis-boot/process'

const name = 'acme'

installFailLoud(name)
// Imported only now, so that an error in it is reported in one line too.
const { app } = await import('./app.ts')
const launch = await ownProcess(name, app)
const config = resolveConfigPath(launch.configPath, launch.snapshotMode)
const env = loadEnv(name, await launch.envOptions(config))
launch.ready(await boot(name, config, launch.bootOptions(env)))
