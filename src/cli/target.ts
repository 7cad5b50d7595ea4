import { launchEnvironment } from '../env/apply.ts'
import type { Target } from '../inspect/resolve.ts'
import { configOf } from '../process/app-options.ts'
import type { Arguments } from '../process/arguments.ts'
import { escapeControls } from '../report/escape.ts'
import { BIN_NAME } from './name.ts'

/** The app that a command line means, launched as `run` would launch it. */
export function targetOf(args: Arguments): Target {
  return { binName: BIN_NAME, config: configOf(args), launch: launchEnvironment(), mode: args.mode, overrides: args.overrides }
}

export function toJson(value: unknown): string {
  // JSON leaves these as they are, and a terminal obeys them.
  return `${JSON.stringify(value, undefined, 2).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escapeControls)}\n`
}
