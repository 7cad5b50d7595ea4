// No command: the child process that runs project code for `takeSnapshot` and `supervise`.
import { writeFileSync } from 'node:fs'
import { ANSWER_FD } from '../src/worker/protocol.ts'
import { serveJob } from '../src/worker/serve.ts'

await serveJob(process, {}, writeFileSync.bind(undefined, ANSWER_FD))
