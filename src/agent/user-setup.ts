// An agent runs in other people's repositories, whose `.env` files were written for other programs.

import { EXTRAS } from '../boot/options.ts'
import type { Assignment } from '../env/dotenv/parse.ts'
import type { FileLayers } from '../env/layers/file-layers.ts'
import { recordOf } from '../env/layers/layers.ts'
import type { BinEnvOptions } from '../load-env.ts'
import type { Environment } from '../system/folders.ts'

type Assignments = Record<string, Assignment>

/**
 * Makes `loadEnv` leave out a project's blank values. If the user's own file names a model, it also
 * leaves out the project's endpoint, model and key, with any fault in their lines.
 */
export function preferUserSetup(options: BinEnvOptions): BinEnvOptions {
  return { ...options, [EXTRAS]: { ...options[EXTRAS]!, editFiles } }
}

function editFiles(files: FileLayers, shell: Environment): FileLayers {
  const user = files.layers.find(({ name }) => name === 'user')
  const reserved = reservedVariables(Object(user?.values))
  // Under a value of the shell's a line stays, so that `projectOrigin` can tell an inherited value.
  const isReserved = (name: string): boolean => reserved.has(name.toUpperCase()) && !(name in shell)
  const isLeftOut = ([name, { value }]: [string, Assignment]): boolean =>
    isReserved(name) || !value.trim()
  const projects = files.layers
    .filter((layer) => layer !== user)
    .map((layer) => ({ ...layer, entries: Object.entries(layer.values as Assignments) }))
  const leftOut = projects.flatMap(({ entries }) => entries.filter(isLeftOut))

  // The project's other values may refer to what is left out, and that is no fault of theirs.
  const leftOutNames = new Set(leftOut.map(([name]) => name))
  const allowUnset = (template: string): string =>
    template.replace(/\$\{(\w+)\}/g, (all, name) =>
      leftOutNames.has(name) ? `\${${name}:-}` : all,
    )
  const kept = projects.map(({ entries, ...layer }) => {
    const used = entries.filter((entry) => !isLeftOut(entry))
    for (const [, assignment] of used) assignment.template &&= allowUnset(assignment.template)
    return { ...layer, values: recordOf(used) }
  })

  // A key that is left out must still be masked, so it stays as a value that an empty one shadows.
  const keys = leftOut.filter(([name, { value }]) => name === 'OPENAI_API_KEY' && value.trim())
  const shadowed = keys
    .flatMap(([, { value }]) => [value, ''])
    .map((OPENAI_API_KEY) => ({ name: 'unused', values: { OPENAI_API_KEY } }))

  const problems = files.problems.flatMap((fault) => {
    if (!fault.affects?.length || fault.position?.file === user?.file) return [fault]
    const affects = fault.affects.filter((name) => !isReserved(name))
    return affects.length > 0 ? [{ ...fault, affects }] : []
  })
  return { ...files, layers: [...shadowed, ...(user ? [user] : []), ...kept], problems }
}

/** For a user who has a model: its three variables, and those that they refer to, in upper case. */
function reservedVariables(user: Assignments): Set<string> {
  if (!user.OPENAI_MODEL?.value.trim()) return new Set()
  const names = new Set(['OPENAI_BASE_URL', 'OPENAI_MODEL', 'OPENAI_API_KEY'])
  for (const name of names)
    for (const [, used] of user[name]?.template?.matchAll(/\$\{(\w+)/g) ?? []) names.add(used!)
  // On Windows, a name in any case sets the variable.
  return new Set(Array.from(names, (name) => name.toUpperCase()))
}
