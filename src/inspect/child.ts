import { writeFileSync } from 'node:fs'
import { answerJob } from './full/answer.ts'
import { ANSWER_FD } from './full/job.ts'

await answerJob(process, (line) => writeFileSync(ANSWER_FD, line))
