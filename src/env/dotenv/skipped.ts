// Tells a line that was meant to set a variable from a title or a comment.

/** The variables that a skipped line was meant to set. Undefined for none, and empty if unknown. */
export function namesMeantBy(line: string): string[] | undefined {
  // Look at only 300 characters, to stay linear.
  const start = line.trim().slice(0, 300)
  // Comments of other languages, and rulers such as `=== Mail ===`.
  if (/^(?:#|\/[/*]|;|::|--|\*|<!--|=|@?rem\s|(?:NOTE|TODO|FIXME|WARNING)\b\W)/i.test(start))
    return undefined
  // A merge conflict, and a shell's way to read another file.
  if (/^(?:<{7} |(?:source|\.)\s+\S*[./]\S*$)/.test(start)) return []
  // Assignments in other syntaxes. Each pattern captures the name.
  const assignments = [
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
  const name = assignments.map((pattern) => pattern.exec(start)?.[1]).find(Boolean)
  return name === undefined ? undefined : [name]
}
