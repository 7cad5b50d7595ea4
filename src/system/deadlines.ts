/** In milliseconds. docs/limits.md lists those that a user meets. */
export const DEADLINES = {
  /** A provider may return at once, and provide its service a moment later. */
  service: 2000,
  /** `loader.await()` waits this long for child plugins, which may be waiting for it in turn. */
  children: 1000,
  /** Once an entry has failed, slow entries get this long to show faults of their own. */
  afterFailure: 5000,
  /** A boot that takes this long says what it is waiting for, and shows what plugins have logged. */
  slowBoot: 5000,
  /** For disposers, after a failed boot. */
  rollback: 2000,
  /** For disposers, when the process stops. */
  stop: 5000,
  /** cordis stops a plugin only once its start has ended. One that is starting gets this long. */
  interruptedStart: 1000,
  /** For the disposers that a stuck plugin had blocked. */
  blockedDisposers: 1000,
  /** With stdin closed and nothing asked, a boot goes on so that a broken config is still named. */
  bootAfterInput: 3000,
  /** A failing process waits for a reader that does not read. */
  flush: 10_000,
  /** A worker keeps its own deadlines. This is added to them, for one that is blocked. */
  worker: 5000,
  /**
   * Between a supervisor's signal and SIGKILL. Our own bins give up on a plugin after about 6 s.
   */
  kill: 10_000,
  /** A bin of ours gets this long after its own deadline, to say what would not stop. */
  lastWords: 2000,
  /** A program that does not report its boot has booted once it has run this long. */
  assumedBoot: 1000,
  /** A run this long is no part of a crash loop. */
  steadyRun: 10_000,
  /** Before the restart that follows a first crash. It doubles with each further one. */
  firstBackoff: 100,
}

export type Deadlines = Readonly<typeof DEADLINES>
