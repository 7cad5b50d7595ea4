import type { Target } from '../resolve.ts'
import type { Snapshot } from '../snapshot.ts'

/** What a full resolution is asked for. It travels to a process of its own as JSON. */
export interface Job extends Target {
  /** How far to go. Each step takes in the ones before it. */
  depth: 'declarations' | 'plugins' | 'boot'
  timeout?: number
  writesCache: boolean
}

/** Project code is about to run, and should be done within `ms`. */
export interface Step {
  /** Follows "while". */
  doing: string
  ms: number
}

/** One line of JSON from the child to its parent. `stacks` are those of the problems' causes. */
export type Message = { step: Step } | { uncaught: string } | { snapshot: Snapshot; stacks: string[] }

/** The child answers here, so that nothing which project code prints can get in the way. */
export const ANSWER_FD = 3
