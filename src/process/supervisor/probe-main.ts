import { serveProbe } from './probe-answer.ts'

await serveProbe(process, 0, 3)
