// cordis captures about a dozen stacks for each entry that it mounts, in case its own machinery throws. They are a
// tenth of a large boot, so capture is paused between the end of an import and the first line of the plugin's code.

let usualLimit: number | undefined

/** Lasts until `resumeStacks`, and at the longest until the promise callbacks that are now due have run. */
export function pauseStacks(): void {
  usualLimit ??= Error.stackTraceLimit
  Reflect.set(Error, 'stackTraceLimit', 0)
  process.nextTick(resumeStacks)
}

export function resumeStacks(): void {
  if (usualLimit !== undefined) Reflect.set(Error, 'stackTraceLimit', usualLimit)
  usualLimit = undefined
}

export function withoutStacks<T>(machinery: () => T): T {
  pauseStacks()
  try {
    return machinery()
  } finally {
    resumeStacks()
  }
}
