// Every flag. A command reads its value from `args.flags`.

export interface Flag {
  /**
   * Its value's placeholder in the help, or the values it allows. `MS` must be milliseconds. A
   * switch has none.
   */
  value?: string | readonly string[]
  summary: string
}

/** Every bin and every command takes these. */
export const SHARED_FLAGS: Record<string, Flag> = {
  mode: {
    value: 'NAME',
    summary: 'also read .env.NAME, .env.NAME.local and the patch file of that mode',
  },
  env: {
    value: 'NAME=VALUE',
    summary: 'set a variable above every file and the shell (repeatable)',
  },
  patch: { value: 'FILE', summary: 'lay a patch file over the config (repeatable)' },
  timeout: { value: 'MS', summary: 'how long the plugin tree may take to start (default 30000)' },
  strict: { summary: 'treat every warning at the start as an error' },
  help: { summary: 'show this help' },
  version: { summary: 'show the version of cordis-boot' },
}

const json = { summary: 'print JSON' }

/** What each command of `cordis-boot` takes besides. */
export const COMMAND_FLAGS = {
  supervise: {
    watch: {
      summary: 'restart when the config, its includes, the .env files or the declarations change',
    },
    'stop-timeout': {
      value: 'MS',
      summary: 'how long the app may take to stop before it is killed (default 10000)',
    },
  },
  check: { boot: { summary: 'really boot the tree, then dispose it' }, json },
  status: { fast: { summary: 'run no project code, and take the rest from the cache' }, json },
  explain: { config: { value: 'FILE', summary: 'the config (default ./cordis.yml)' }, json },
  config: {
    evaluated: { summary: 'show what each plugin would get, which runs project code' },
    entry: { value: 'ID', summary: 'print only this entry' },
    json,
  },
  graph: { format: { value: ['text', 'mermaid', 'dot'], summary: 'what to print (default text)' } },
  enter: {
    shell: {
      value: ['bash', 'zsh', 'fish', 'direnv'],
      summary: 'what will read the exports (required)',
    },
  },
  serve: {
    http: { value: 'PORT', summary: 'over HTTP; 0 takes a free port' },
    mcp: { summary: 'over MCP, on stdin and stdout' },
  },
  schema: {
    format: {
      value: ['json-schema', 'example', 'markdown', 'config'],
      summary: 'what to print (default json-schema)',
    },
  },
} satisfies Record<string, Record<string, Flag>>
