import type { ChildProcess, SpawnOptions } from 'node:child_process'
import crossSpawn from 'cross-spawn'

/**
 * Starts a program by its name. On Windows `npm` and its like are batch files, which only a shell
 * runs. The library finds them, and escapes the arguments so that they stay text.
 */
export function spawnProgram(
  [file, ...args]: readonly string[],
  options: SpawnOptions,
): ChildProcess {
  return crossSpawn(file!, args, options)
}
