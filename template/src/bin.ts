#!/usr/bin/env node
import { enableCompileCache } from 'cordis-boot/compile-cache'

// Node caches only what is imported after this call, so the other imports are dynamic.
enableCompileCache()
const { boot, installFailLoud, loadEnv, resolveConfigPath } = await import('cordis-boot')
const { ownProcess } = await import('cordis-boot/process')

const name = 'acme'

installFailLoud(name)
// Imported only now, so that an error in it is reported in one line too.
const { app } = await import('./app.ts')
const launch = await ownProcess(name, app)
const config = resolveConfigPath(launch.configPath, launch.snapshotMode)
const env = loadEnv(name, await launch.envOptions(config))
launch.ready(await boot(name, config, launch.bootOptions(env)))
