import type { Readable, Writable } from 'node:stream'
import type {} from 'cordis'
import type { ProjectOrigin } from '../env/project-origin.ts'

/** The service `launcher`: what a plugin may ask of the process that runs it. */
export interface Launcher {
  /** The bin's name, which labels its lines. */
  readonly name: string
  readonly state: 'starting' | 'ready' | 'stopping'
  /**
   * Resolves once the whole boot has succeeded, and otherwise never. Do not await it in `apply`,
   * since the boot waits for `apply`.
   */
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

declare module 'cordis' {
  interface Context {
    launcher: Launcher
  }
}

/** Marks the launcher of `check --boot`. Shared, since a project may have its own copy of us. */
export const REHEARSAL: unique symbol = Symbol.for('cordis-boot.rehearsal')
