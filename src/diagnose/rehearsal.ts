// The rules for what only `check --boot` sees: it must sum up in a verdict what a start only prints.
import { type Problem, problem } from '../report/problem.ts'

export interface LoggedError {
  message: string
  entry?: string
}

/** Working plugins log errors too. But the log is all that shows a disposer which has thrown. */
export function loggedError({ message, entry }: LoggedError, isStopping: boolean): Problem {
  return isStopping
    ? problem('stop-failed', { message: `as the app stopped, ${message}`, entry })
    : problem('error-logged', { message, entry })
}

export function askedToExit(status: number): Problem {
  return problem('check-cut-short', {
    severity: status === 0 ? 'warning' : 'error',
    message: `a plugin asked to exit with status ${status} before the check was over`,
  })
}
