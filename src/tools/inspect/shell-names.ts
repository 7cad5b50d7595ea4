// The names that `enter` never exports. Each word of the two lists is a regular expression.

const words = (text: string): string[] => text.trim().split(/\s+/)

/** Shells own these, run them as code or as arithmetic, or look for code in them. */
const SHELLS = words(String.raw`
  _.* BASH.* PS\d PROMPT.* R?PS\d R?PROMPT.* SPROMPT ENV SHELL SHELLOPTS IFS HOME PWD OLDPWD SHLVL
  TERM TERMINFO.* INPUTRC TMOUT TMPPREFIX PATH CDPATH FPATH MANPATH MODULE_PATH MAIL MAILPATH
  MAILCHECK GLOBIGNORE EXECIGNORE FIGNORE POSIXLY_CORRECT TEXTDOMAINDIR FCEDIT E?[UG]ID PPID GROUPS
  USERNAME S?RANDOM SECONDS EPOCH(?:SECONDS|REALTIME) LINENO OPT(?:IND|ARG|ERR) COLUMNS LINES
  FUNC(?:NAME|NEST) PIPESTATUS HIST(?:CMD|FILE|FILESIZE|SIZE|CHARS) SAVEHIST
  COMP_(?:WORDBREAKS|LINE|POINT) DIRSTACK(?:SIZE)? ZDOTDIR ZSH.* ZLE_.* ARGC ARGV0 STTY ERRNO PSVAR
  (?:READ)?NULLCMD KEYTIMEOUT KEYBOARD_HACK LISTMAX LOGCHECK PERIOD BAUD REPORT(?:TIME|MEMORY)
  TRY_BLOCK_\w+ TTYIDLE WATCH WORDCHARS fish_.* FISH_.* zsh_.* zle_.* \w+_functions dis_\w+
  (?:cd|f|man|mail|module_)?path prompt psvar watch fignore histchars dirstack argv signals
  (?:pipe)?status status_generation history(?:words)? hostname umask version options commands
  builtins modules parameters functions\w* func\w*(?:stack|trace) [gs]?aliases reswords patchars
  keymaps widgets job(?:dirs|states|texts) nameddirs user(?:dirs|groups) term(?:cap|info)
  CMD_DURATION
`)

/** Programs that a prompt or a person starts all day load code, or run commands, from these. */
const PROGRAMS = words(String.raw`
  LD_\w+ DYLD_\w+ GCONV_PATH XDG_\w+ DIRENV_\w+ STARSHIP_\w+ EDITOR VISUAL BROWSER \w*PAGER
  LESS(?:OPEN|CLOSE)? \w+_ASKPASS (?:VIM|EX)INIT
  GIT_(?:CONFIG\w*|\w*DIR|WORK_TREE|EXEC_PATH|SSH\w*|\w*EDITOR|EXTERNAL_DIFF|PROXY_COMMAND|TRACE\w*)
  NODE_(?:OPTIONS|PATH|REPL_EXTERNAL_MODULE) npm_config_\w+ NPM_CONFIG_\w+
  PYTHON(?:PATH|HOME|STARTUP|WARNINGS|USERBASE) PERL5?(?:OPT|LIB|DB) RUBY(?:OPT|LIB)
  \w*JAVA_(?:TOOL_)?OPTIONS OPENSSL_CONF
`)

/** Only the patterns that can begin with `letter`, since all of them take milliseconds to compile. */
function reservedFrom(letter: string): RegExp {
  const mayMatch = (pattern: string): boolean =>
    pattern[0] === letter || pattern[1] === '?' || '\\[('.includes(pattern[0]!)
  return new RegExp(`^(?:${[...SHELLS, ...PROGRAMS].filter(mayMatch).join('|')})$`)
}

/** A `.env` comes with a checkout, and entering a folder must not hand it the shell. */
export function isExportable(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name) && !reservedFrom(name[0]!).test(name)
}
