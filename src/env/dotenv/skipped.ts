// Tells a line that was meant to set a variable from a title or a comment.

/** Comments of other languages, and rulers such as `=== Mail ===`. */
const COMMENT = /^(?:#|\/[/*]|;|::|--|\*|<!--|=|@?rem\s|(?:NOTE|TODO|FIXME|WARNING)\b\W)/i

/** Assignments in other syntaxes. Each pattern captures the name. */
const ASSIGNMENTS = [
  // `set A=1`, `$env:A = "1"`, `- A=1`, `"A"=1`, `A += 1` and `MY NAME=x`
  /^(?:[^=]*[\s:"'$])?([^\s=:"'$+?]+)["']?\s*[:+?]?=(?!=)/,
  // JSON
  /^[{\s]*"([^"]+)"\s*:/,
  // YAML. `Database: local` and `DATABASE: the local one` are titles.
  /^(?:- )?([A-Z][A-Z\d]*)\s*:\s*\S+$/,
  /^(?:- )?([a-z\d]+_\w+)\s*:\s*\S/i,
  // csh, fish, Windows and Dockerfiles
  /^(?:setenv|setx|set(?:\s+-\w+)*|export|ENV)\s+([A-Z][A-Z\d_]*)\s+\S/,
  // A forgotten `=`
  /^([A-Z\d]+_[A-Z\d_]+|[A-Z]+(?=\s+\d+$))\s+\S+$/,
]
/** A merge conflict, and a shell's way to read another file. */
const UNKNOWN_NAMES = /^(?:<{7} |(?:source|\.)\s+\S*[./]\S*$)/
/** Look at only this many characters of a line, to stay linear. */
const MAX_CHARS = 300

/** The variables that a skipped line was meant to set. Undefined for none, and empty if unknown. */
export function namesMeantBy(line: string): string[] | undefined {
  const start = line.trim().slice(0, MAX_CHARS)
  if (COMMENT.test(start)) return undefined
  if (UNKNOWN_NAMES.test(start)) return []
  const name = ASSIGNMENTS.map((pattern) => pattern.exec(start)?.[1]).find(Boolean)
  return name === undefined ? undefined : [name]
}
