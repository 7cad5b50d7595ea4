#!/usr/bin/env node
import { boot, installFailLoud, loadEnv, resolveConfigPath } from 'cordis-boot'
import { ownProcess } from 'cordis-boot/process'
import { app } from './app.ts'

const name = 'acme'

installFailLoud(name)
const launch = await ownProcess(name, app)
const config = resolveConfigPath(launch.configPath, launch.snapshotMode)
const env = loadEnv(name, await launch.envOptions(config))
launch.ready(await boot(name, config, launch.bootOptions(env)))
