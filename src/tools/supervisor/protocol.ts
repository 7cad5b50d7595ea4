// The messages between a supervisor and its own bin, on Node's IPC channel. Plugins can use that
// channel too, so each side ignores a message that has no `supervision` key.

import type { EnvLayer } from '../../env/layers/layers.ts'
import type { Written } from '../../system/state.ts'

/** Holds the supervisor's process id. The bin removes it, so that no plugin sees it. */
export const SUPERVISOR_PID = 'CORDIS_SUPERVISOR_PID'

/** The supervisor's first message. */
export interface StartMessage {
  supervision: 'start'
  /** Whether the supervisor watches files, and so wants to know which ones the boot used. */
  watch: boolean
  /** Values to use in place of the `.env` files, if the bin cannot read those itself. */
  fileLayers?: EnvLayer[]
  /** The declarations fail to load, so the bin starts without them. */
  skipDeclarations?: boolean
  /** The secrets among the values, which must be masked even without the declarations. */
  secrets?: string[]
}

export type SupervisorMessage = StartMessage | { supervision: 'stop'; signal: NodeJS.Signals }

export type BinMessage =
  /** Repeated until the boot ends, to show that the event loop is not blocked. */
  | { supervision: 'booting'; timeout?: number }
  /** `files` are those to watch. */
  | { supervision: 'ready' | 'failed'; files: string[] }
  /** The app has saved an edit that it has already applied. */
  | ({ supervision: 'wrote' } & Written)
