import type { Readable, Writable } from 'node:stream'
import type {} from 'cordis'

/** What a plugin may ask of the process that runs it. Our bins provide it as the service `launcher`. */
export interface Launcher {
  /** The bin's name, which labels its lines. */
  readonly name: string
  readonly state: 'starting' | 'ready' | 'stopping'
  /** Resolves once the whole boot has succeeded, and otherwise never. Boot waits for `apply`, so do not await it there. */
  readonly ready: Promise<void>
  readonly stdin: Readable & { isTTY?: boolean }
  /** The real stdout, even while `process.stdout` is sent to stderr. */
  readonly stdout: Writable & { isTTY?: boolean }
  /** Prints one labelled line on stderr, with secrets masked. */
  warn(message: string): void
  /** The project's `.env` file and line that gave this variable its value, if one did. */
  projectOrigin(variable: string): ProjectOrigin | undefined
  /** When stdin ends, an agent waits for `work`, within a bound, before it stops. */
  hold(work: Promise<unknown>): void
  /** Disposes the tree and ends the process. */
  exit(status?: number): void
  /** Ends the process with status 75, which asks its supervisor for a fresh start. */
  restart(): void
}

export interface ProjectOrigin {
  file: string
  line?: number
  /** Variables from outside the project that `${…}` expansion put into the value. */
  borrows: readonly string[]
}

declare module 'cordis' {
  interface Context {
    launcher: Launcher
  }
}
