// No command: the child process that runs project code for `takeSnapshot` and `supervise`.
import { writeFileSync } from 'node:fs'
import { ANSWER_FD } from '../src/tools/worker/protocol.ts'
import { serveJob } from '../src/tools/worker/serve.ts'

await serveJob(process, {}, writeFileSync.bind(undefined, ANSWER_FD))
