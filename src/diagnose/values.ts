// These lints are now in config/lint.ts. Delete this file with its last importer.

import type { Problem } from '../report/problem.ts'

export const doubtfulValues = (_entries: unknown): Problem[] => []
export const doubtsAbout = (_options: unknown): Problem[] => []
