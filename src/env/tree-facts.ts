// The questions that the environment has for the plugin tree. Each composes the tree, so it is
// asked only where its answer would change something.

import { statSync } from 'node:fs'
import { dirname } from 'node:path'
import { mapExpressions, variablesIn } from '../config/entry.ts'
import { type Outline, readOutline } from '../config/outline.ts'
import type { TreeSource } from '../config/patches/layers.ts'
import { attempt } from '../report/cause.ts'
import {
  envFilesIn,
  type FileLayers,
  isMissing,
  readFileLayers,
  type Search,
} from './layers/file-layers.ts'

/** The official boilerplate mounts it. */
export const ENV_PLUGIN = '@cordisjs/plugin-env'

/**
 * plugin-env lays `.env.$NODE_ENV` over `.env` and expands `$NAME`, but sets only what is unset.
 * So our values would beat its own, unless we read its files as it does.
 */
export function withPluginFiles(files: FileLayers, search: Search, tree: TreeSource): FileLayers {
  const pluginFiles = envFilesIn(dirname(tree.config), search.env.NODE_ENV ?? 'development')
  const wouldDiffer =
    pluginFiles.slice(2).some((file) => !isMissing(search.readFile(file))) ||
    files.problems.some(({ code }) => code === 'env-not-expanded')
  const isMounted = (): boolean | undefined =>
    outlineOf(tree)?.entries.some(
      ({ options, enabled }) => options.name === ENV_PLUGIN && enabled !== false,
    )
  return wouldDiffer && isMounted() ? readFileLayers({ ...search, pluginFiles }) : files
}

/** Whether the file is the config, one that it includes, or one of its patch files. */
export function isReadByTree(file: string, tree: TreeSource): boolean {
  return outlineOf(tree)?.documents.has(file) === true
}

/** The variables that the tree's `!!js` expressions name. */
export function variablesOfTree(tree: TreeSource): string[] {
  const names: string[] = []
  for (const { options } of outlineOf(tree)?.entries ?? [])
    mapExpressions(options, ({ __jsExpr: code }) => names.push(...variablesIn(code)))
  return names
}

/** A config that is a pipe is left for the boot, since it can be read only once. */
function outlineOf(tree: TreeSource): Outline | undefined {
  return attempt(() => statSync(tree.config).isFile()) ? readOutline(tree) : undefined
}
