// The problems of a boot or a stop as a whole: an unusable cordis, `prepare`, an abort, a stuck plugin.

import type { Fiber } from 'cordis'
import { describeCause, describeThrow } from '../../report/cause.ts'
import { problem, type Problem } from '../../report/problem.ts'
import type { Stall } from '../../system/wait.ts'
import { installedCordis, isEntryFiber } from '../../tree/cordis/internals.ts'
import type { StuckPlugin } from '../../tree/dispose.ts'
import type { Tracker } from '../../tree/tracker.ts'
import { identityOfFiber } from '../records/read.ts'
import { secretsOf, warnAbout } from '../records/record.ts'
import { hasChild } from './failures.ts'

const INSTALL_CORDIS = 'run npm install "cordis@^4.0.0-rc.11" "@cordisjs/plugin-loader@^1.0.0-rc.8"'

/** A plain `npm install cordis` gives version 3, and an alias may give a fork. */
export function cordisProblem(cause: unknown, installed = installedCordis()): Problem {
  const { name = 'cordis', version = '' } = installed ?? {}
  const reason = describeCause(cause)
  let message = `cordis 4 and its loader cannot be used: ${reason}`
  if (name !== 'cordis')
    message = `cordis is ${name} ${version} here, which cannot be used: ${reason}`
  else if (parseInt(version) < 4) message = `cordis ${version} is installed, but cordis 4 is needed`
  return problem('cordis-unusable', { message, hint: INSTALL_CORDIS, cause })
}

export function prepareFailed(
  file: string,
  { stall, cause }: { stall?: Stall; cause?: unknown },
): Problem {
  const text = stall ? `did not finish${stall.text}` : `failed: ${describeThrow(cause)}`
  return problem('prepare-failed', { message: `prepare() ${text}`, position: { file }, cause })
}

export function aborted(cause: unknown): Problem {
  const message = `the start was aborted${cause ? `: ${describeCause(cause)}` : ''}`
  return problem('aborted', { message, cause })
}

export function wouldNotStop({ fiber, isStarting }: StuckPlugin): Problem {
  const subject = fiber.entry && !isEntryFiber(fiber) ? `${hasChild()} ` : ''
  const text = `${subject}would not stop: ${isStarting ? 'it is still starting' : 'a disposer did not end'}`
  const hint = isStarting ? undefined : 'if it is only slow, raise CORDIS_STOP_TIMEOUT_MS'
  return warnAbout(identityOfFiber(fiber), { code: 'stop-unfinished', text, hint })
}

/** A warning, since the failure that led to the rollback is the cause. */
export function errorInRollback(fiber: Fiber, cause: unknown, tracker: Tracker): Problem {
  const text = `had an error as it stopped: ${describeThrow(cause)}`
  const secrets = secretsOf({ given: { config: fiber.config, schema: fiber.runtime?.Config } })
  return warnAbout(identityOfFiber(fiber, tracker), { code: 'stop-failed', text, cause, secrets })
}

/** An entry that is blamed for its start needs no second line for its rollback. */
export function withUnstopped(
  failures: readonly Problem[],
  unstopped: readonly Problem[],
): Problem[] {
  const blamed = new Set(failures.filter(({ isAdvice }) => !isAdvice).map(({ entry }) => entry))
  const others = unstopped.filter(({ entry }) => !blamed.has(entry))
  // No setting changes the deadline of a rollback.
  return [...failures, ...others.map((one) => ({ ...one, hint: undefined }))]
}
