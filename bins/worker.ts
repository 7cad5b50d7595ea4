// No command: the child process that runs project code for `takeSnapshot` and `supervise`.
import { serveJob } from '../src/tools/worker/serve.ts'

await serveJob(process, {})
