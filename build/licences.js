// Collects the licences of the packages that the build inlines.

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** These packages ship no licence file. Each is under the MIT licence, with this notice. */
const MIT_NOTICES = { '@cfworker/json-schema': 'Copyright (c) 2020 Jeremy Danyow' }
/** The MCP client bundles libraries itself, and marks each with its path in pnpm's store. */
const BUNDLED = /^\/\/#region \S*\.pnpm\/(@?[^@/]+)@([^_/]+)/gm

function licenceIn(folder) {
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return readFileSync(join(folder, file), 'utf8').trim()
}

/** Taken from the copy that is installed here. The build fails if there is none. */
function bundledLicence(name) {
  if (!MIT_NOTICES[name]) return licenceIn(join('node_modules', name))
  return licenceIn('node_modules/ajv').replace(/^Copyright .*/m, MIT_NOTICES[name])
}

/** The name, the version and the licence of each package that some modules hold code of. */
export function licencesOf(moduleIds) {
  const licences = new Map()
  for (const id of moduleIds) {
    const [folder] = /^.*node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/.exec(id) ?? []
    if (!folder) continue
    const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
    licences.set(`${name} ${version}`, licenceIn(folder))
    for (const [, stored, itsVersion] of readFileSync(id, 'utf8').matchAll(BUNDLED)) {
      const bundled = stored.replace('+', '/')
      licences.set(`${bundled} ${itsVersion}`, bundledLicence(bundled))
    }
  }
  return [...licences]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([title, text]) => `## ${title}\n\n${text}\n`)
}
