export function findFiles(globs: readonly string[], cwd: string): string[]
