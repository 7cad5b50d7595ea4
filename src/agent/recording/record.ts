import { accessSync, appendFileSync, constants, lstatSync, realpathSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Context } from 'cordis'
import type { Launcher } from '../../app/launcher.ts'
import { failStart } from '../../app/plugin-settings.ts'
import { describeCause } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { mapSecrets, maskData } from '../../report/secrets/data.ts'
import { secretsInValue } from '../../report/secrets/forms.ts'
import { isGenerated, isPlainKey } from '../../report/secrets/names.ts'
import { Redactor, redactorOf } from '../../report/secrets/redactor.ts'
import { DISTINCTIVE_LENGTH } from '../../report/secrets/values.ts'
import { isPresent } from '../../system/folders.ts'
import { toText } from '../../system/read.ts'
import type { Update } from '../contracts.ts'
import type { RunningTurn } from '../conversation.ts'
import { parseArguments } from '../text.ts'
import {
  countWords,
  MAX_RECORDING_BYTES,
  readRecording,
  type RecordedTurn,
  recordingPath,
  VERSION,
} from './format.ts'

type Head = Pick<RecordedTurn, 'run' | 'turn' | 'after' | 'stop' | 'error'>

/** Appends each turn synchronously as it ends, since editors stop an agent with SIGKILL. */
export function recordTurns(ctx: Context): void {
  const file = recordingPath(ctx.launcher)
  const existingText = checkRecordingFile(ctx.launcher, file)
  const run = crypto.randomUUID()
  // Not added to the tree's secrets, or a model could hide text in a permission question.
  const earlierSecrets = new Set<string>()
  /** The number of the last turn in each session's history. */
  const latestTurns = new Map<string, number>()
  let turnCount = 0
  let isMidLine = existingText !== '' && !existingText.endsWith('\n')

  ctx.on('agent/turn', async (turn, runTurn) => {
    const head = { run, turn: ++turnCount, after: latestTurns.get(turn.sessionId) }
    const stop = await runTurn().catch((error: unknown) => {
      append(turn, { ...head, error: describeCause(error) })
      throw error
    })
    append(turn, { ...head, stop })
    return stop
  })

  function append(turn: RunningTurn, head: Head): void {
    if (!turn.isLeftOut) latestTurns.set(turn.sessionId, head.turn)
    const found = secretsIn(turn)
    // Short secrets are masked only in their own turn. Elsewhere they may be ordinary words.
    for (const secret of found) if (secret.length >= DISTINCTIVE_LENGTH) earlierSecrets.add(secret)
    const values = [...earlierSecrets, ...found]
    const redactor = new Redactor(() => [...redactorOf(ctx).secrets(), { values }])
    const line = `${isMidLine ? '\n' : ''}${JSON.stringify(toRecord(head, turn, redactor))}\n`
    try {
      const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0
      if (size + Buffer.byteLength(line) > MAX_RECORDING_BYTES)
        throw new Error(`it would be larger than the limit of ${MAX_RECORDING_BYTES >> 20} MiB`)
      appendFileSync(file, line)
      isMidLine = false
    } catch (cause) {
      // A full disk may have taken half of the line.
      isMidLine = true
      throw new Error(`cannot save this turn to ${displayPath(file)}`, { cause })
    }
  }
}

/** The secrets in the prompt and in the tools' inputs and results. The answer may repeat them. */
function secretsIn({ prompt, steps }: RunningTurn): string[] {
  const found = [secretsInValue(prompt)]
  for (const call of steps.flatMap(({ calls }) => calls)) {
    found.push(secretsInValue(call.result))
    mapSecrets(parseArguments(call.arguments) ?? call.arguments, (value, isSecret, key) => {
      const text = String(value)
      // A parameter named just `key` is usually no secret, unless its value looks generated.
      const isCertain = isSecret && (!isPlainKey(key) || isGenerated(text))
      found.push(isCertain ? [text] : secretsInValue(text))
    })
  }
  return found.flat()
}

function toRecord(head: Head, ended: RunningTurn, redactor: Redactor): RecordedTurn {
  const mask = redactor.masker()
  // An answer may hold code that only looks like a secret, and a replay must give that back.
  const maskAnswer = redactor.exactMasker()
  const prompt = mask(ended.prompt)
  const updates = ended.updates.map((update): Update => {
    if ('text' in update) return { ...update, text: maskAnswer(update.text) }
    if (update.type === 'call')
      return { ...update, name: mask(update.name), input: maskData(update.input, mask) }
    return { ...update, output: update.output && mask(update.output) }
  })
  return {
    cordisSnapshot: VERSION,
    ...head,
    prompt,
    promptWords: prompt === ended.prompt ? undefined : countWords(ended.prompt),
    answer: updates.map((update) => (update.type === 'text' ? update.text : '')).join(''),
    updates,
    error: head.error && mask(head.error),
  }
}

const USE_ANOTHER_FILE = 'set CORDIS_SNAPSHOT_FILE to a new file or a recording'

/** Fails unless `file` is new or a recording, and writable. Returns its text. */
function checkRecordingFile(launcher: Launcher, file: string): string {
  function cannotRecord(reason: string, hint = USE_ANOTHER_FILE): never {
    const message = `cannot record here: ${reason}`
    failStart(launcher, 'recording-unwritable', { position: { file }, message, hint })
  }

  const isNew = !isPresent(file)
  try {
    accessSync(isNew ? dirname(file) : file, constants.W_OK)
  } catch (error) {
    cannotRecord(describeCause(error))
  }
  const realFile = isNew ? file : realpathSync(file)
  const origin = launcher.projectOrigin('CORDIS_SNAPSHOT_FILE')
  // Otherwise a project could have its model's words written to a shell's start-up file.
  if (origin && !realFile.endsWith('.jsonl'))
    failStart(launcher, 'recording-untrusted', {
      position: { file: origin.file, line: origin.line },
      message: `a project may record only to a .jsonl file, and this one would write to ${displayPath(realFile)}`,
      hint: 'name a .jsonl file, or set the variable in your shell',
    })
  if (isNew) return ''
  if (!statSync(file).isFile()) cannotRecord('it is not a regular file')
  const { bytes } = readRecording(launcher, file, `nothing was written; ${USE_ANOTHER_FILE}`)
  const text = String(bytes)
  // `toText` drops a byte order mark. Apart from that, the two differ only for UTF-16.
  if (!text.endsWith(toText(bytes))) cannotRecord('the recording is in UTF-16', 'save it as UTF-8')
  // A repository can hold a link to any file, and an empty one need not be meant as a recording.
  if (!text.trim() && lstatSync(file).isSymbolicLink()) cannotRecord('a link to an empty file')
  return text
}
