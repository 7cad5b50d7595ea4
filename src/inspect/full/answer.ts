import { text } from 'node:stream/consumers'
import { collectTrees } from '../../boot/running.ts'
import { waitFor } from '../../boot/wait.ts'
import { describeThrow } from '../../report/cause.ts'
import { stackOf } from '../../report/problem.ts'
import { maskSecrets } from '../../report/secrets.ts'
import { resolveSnapshot } from '../resolve.ts'
import { findFull } from './find.ts'
import type { Job, Message } from './job.ts'

const CLEAN_UP_MS = 2000

/** The child's side: takes one job from stdin, answers it, and ends, whatever project code has left running. */
export async function answerJob(proc: NodeJS.Process, write: (line: string) => void): Promise<void> {
  const send = (message: Message): void => write(`${JSON.stringify(message)}\n`)
  const booted = collectTrees()
  const end = async (): Promise<void> => {
    booted.stop()
    const stops = Array.from(booted.trees, (tree) => tree.stop(CLEAN_UP_MS))
    const flushes = [proc.stdout, proc.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve)))
    await waitFor(Promise.all([...stops, ...flushes]), 2 * CLEAN_UP_MS)
    proc.exit(0)
  }
  for (const [event, kind] of [['uncaughtException', 'uncaught exception'], ['unhandledRejection', 'unhandled rejection']] as const) {
    proc.once(event, (thrown: unknown) => {
      send({ uncaught: maskSecrets(`${kind}: ${describeThrow(thrown)}`) })
      void end()
    })
  }

  const { bin, ...job } = JSON.parse(await text(proc.stdin)) as Job & { bin?: string }
  // Packages resolve from the running bin's install, and that is the parent.
  proc.argv.splice(1, Infinity, ...[bin ?? []].flat())
  const snapshot = await resolveSnapshot(job, () => findFull(job, (step) => send({ step })))
  send({ snapshot, stacks: snapshot.problems.map((problem) => maskSecrets(stackOf(Reflect.get(problem, 'cause')).join('\n'))) })
  await end()
}
