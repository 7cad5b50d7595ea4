import { boot } from '../boot/boot.ts'
import { loadEnv } from '../env/load.ts'
import type { Arguments } from '../process/arguments.ts'
import { launchWith } from '../process/launch.ts'
import { BIN_NAME } from './name.ts'

export async function run(args: Arguments, proc: NodeJS.Process): Promise<undefined> {
  const launch = launchWith(BIN_NAME, args, {}, proc)
  const env = loadEnv(BIN_NAME, await launch.envOptions(launch.config))
  launch.ready(await boot(BIN_NAME, launch.config, launch.bootOptions(env)))
}
