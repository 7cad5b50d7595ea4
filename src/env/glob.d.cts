export function globSync(globs: readonly string[], cwd: string): string[]
