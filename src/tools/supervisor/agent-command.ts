// An agent is started in repositories that nobody has vetted, so it alone decides what to take from
// one. The supervisor must therefore know an agent's command line from any other.

import { parse } from 'node:path'

const AGENT = /(?:^|[/\\])(cordis-(?:stdio|acp)-agent)(?:@[^/\\]*|\.(?:js|ts|cmd|ps1))?$/
/** A bin as a package manager installs it, rather than any file of that name. */
const INSTALLED_FILE = /(?:^|[/\\])(?:\.bin|bins?)[/\\][^/\\]+$/
/** Programs that take flags of their own, and then run another program. */
const RUNNERS = `node tsx npx npx-cli npm npm-cli pnpx pnpm yarn bun bunx corepack exec x dlx run
  sh bash dash zsh fish env sudo nice nohup setsid stdbuf time timeout rlwrap flock volta`.split(
  /\s+/,
)
const SCRIPT_FILE = /\.[cm]?[jt]sx?$/
/** A flag, an assignment or a duration, as `env` and `timeout` take. */
const NOT_A_PROGRAM = /^(?:-|\w+=|[\d.]+[smh]?$)/
const TAKES_SHELL_CODE = /^(?:-[a-z]*c|--call)$/

/**
 * The agent that a command runs, if it may run one. Any program can be a wrapper, so an agent's
 * name counts unless it is plainly an argument: a script's, or the value of a program's flag.
 */
export function agentRunBy(command: readonly string[]): string | undefined {
  let program: string | undefined
  for (const [index, word] of command.entries()) {
    const previous = command[index - 1] ?? ''
    const followsFlag = /^--?\w[^=]*$/.test(previous)
    const programIsScript = SCRIPT_FILE.test(program ?? '')
    // As in `editor --agent AGENT`.
    const isFlagValue =
      program !== undefined && followsFlag && (programIsScript || previous.startsWith('--'))
    // As in `node server.js AGENT`.
    const isScriptArgument = programIsScript && previous !== '--' && !INSTALLED_FILE.test(word)
    // As in `sh -c 'cd app && AGENT'`.
    const isShellCode = TAKES_SHELL_CODE.test(previous) && !programIsScript
    let agent = isShellCode ? agentInShellCode(word) : undefined
    if (!isFlagValue && !isScriptArgument) agent ??= AGENT.exec(word)?.[1]
    if (agent) return agent
    if (RUNNERS.includes(parse(word).name)) program = undefined
    else if (!followsFlag && !NOT_A_PROGRAM.test(word)) program ??= word
  }
}

/** Drops quotes and redirections, and looks at each command. */
function agentInShellCode(code: string): string | undefined {
  const commands = code.replace(/["']|[<>]+&?\s*[^\s;&|]*/g, '').split(/[;&|()`\n]/)
  return commands.map((command) => agentRunBy(command.trim().split(/\s+/))).find(Boolean)
}
