import { main } from '../../src/cli/main.ts'
import { fakeProcess } from './fake-process.ts'

/** Starts `cordis-boot` inside this process, where coverage sees it. */
export function startCli(...args) {
  const fake = fakeProcess(args)
  main(fake.proc).catch((error) => fake.proc.emit('uncaughtException', error))
  return fake
}

export const runCli = (...args) => startCli(...args).exited
