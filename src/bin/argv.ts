/**
 * Leaves in `process.argv` only the plugins' own arguments. A plugin that parses it, as plugin-cli
 * does, would take ours for its own.
 */
export function showOnlyArguments(
  proc: Pick<NodeJS.Process, 'argv'>,
  args: readonly string[],
): void {
  const whole = proc.argv
  let shown = [...whole.slice(0, 2), ...args]
  Object.defineProperty(proc, 'argv', {
    // `cluster.fork()` runs this bin again, and reads the arguments for that here.
    get: () => (new Error().stack?.includes('node:internal/cluster') ? whole : shown),
    set(value: string[]) {
      shown = value
    },
  })
}
