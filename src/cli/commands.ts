import type { Arguments, Syntax } from '../process/arguments.ts'

/** Gives the exit status, or nothing if the command has taken over the process and will end it itself. */
export type Run = (args: Arguments, proc: NodeJS.Process) => Promise<number | undefined>

export interface Command extends Syntax {
  load(): Promise<{ run: Run }>
}

/** Each command's code is imported only when it is run. */
export const COMMANDS: Record<string, Command> = {
  run: {
    usage: 'run [config]',
    summary: 'Boot a plugin tree.',
    load: () => import('./run.ts'),
  },
  schema: {
    usage: 'schema [config]',
    summary: 'Print the declared variables.',
    flags: { format: { value: ['json-schema', 'example', 'markdown'], summary: 'what to print (default json-schema)' } },
    load: () => import('./schema.ts'),
  },
}
