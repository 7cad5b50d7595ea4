export { inspect as default } from './serve/plugin.ts'
export type { Entry, Fact, Snapshot, Source, Tier, Variable } from './snapshot.ts'
export { type SnapshotOptions, takeSnapshot } from './take.ts'
