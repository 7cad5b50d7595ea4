// An agent is started in repositories that nobody has vetted, so it alone decides what to take from
// one. The supervisor must therefore know an agent's command line from any other.

import { parse } from 'node:path'

const AGENT = /(?:^|[/\\])(cordis-(?:stdio|acp)-agent)(?:@[^/\\]*|\.(?:js|ts|cmd|ps1))?$/
/** The file that a package manager installs, as against any file or word of that name. */
const INSTALLED_FILE = /(?:^|[/\\])(?:\.bin|bins?)[/\\][^/\\]+$/
/** Programs that take arguments of their own, and then run another program. */
const RUNNERS = `node tsx npx npx-cli npm npm-cli pnpx pnpm yarn bun bunx corepack exec x dlx run
  sh bash dash zsh fish env sudo nice nohup setsid stdbuf time timeout`.split(/\s+/)
/** A runner's flags, variables and numbers. */
const RUNNERS_ARGUMENT = /^(?:-|\w+=|[\d.]+[smh]?$)/
/** A runner's flags whose next word is a value, and not the program. */
const TAKES_A_VALUE =
  /^(?:-[Cpruw]|--(?:conditions|env-file|filter|import|loader|package|prefix|require|workspace))$/
const TAKES_A_SCRIPT = /^(?:-[a-z]*c|--call)$/

/**
 * The agent that a command runs, if it runs one. An argument that only names one does not count.
 */
export function agentRunBy(command: readonly string[]): string | undefined {
  let expectsProgram = true
  for (const [index, word] of command.entries()) {
    const previous = command[index - 1] ?? ''
    const agent = AGENT.exec(word)?.[1]
    const isProgram: boolean = previous === '--' || (expectsProgram && !RUNNERS_ARGUMENT.test(word))
    if (agent && (isProgram || INSTALLED_FILE.test(word))) return agent
    if (isProgram && TAKES_A_SCRIPT.test(previous)) return agentInScript(word)
    if (isProgram && !TAKES_A_VALUE.test(previous))
      expectsProgram = RUNNERS.includes(parse(word).name)
  }
}

function agentInScript(script: string): string | undefined {
  const commands = script.replace(/["']/g, '').split(/[;&|()\n]/)
  return commands.map((command) => agentRunBy(command.trim().split(/\s+/))).find(Boolean)
}
