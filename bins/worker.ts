// No command: the child process that runs project code for `check` and the like.
import { writeFileSync } from 'node:fs'
import { ANSWER_FD } from '../src/worker/protocol.ts'
import { serveJob } from '../src/worker/serve.ts'

await serveJob(process, (line) => writeFileSync(ANSWER_FD, line))
