import { JSON_SCHEMA, loadAll, type LoadOptions, Type } from 'js-yaml'
import { CONFIG_LIMITS } from './limits.ts'

const OPTIONS = {
  // JSON is YAML too, so this parser reads both.
  schema: JSON_SCHEMA.extend({
    implicit: [
      new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
    ],
    explicit: [
      new Type('tag:yaml.org,2002:js', {
        kind: 'scalar',
        resolve: (text) => text !== null,
        construct: (source: string) => ({ __jsExpr: source }),
      }),
    ],
  }),
  maxDepth: CONFIG_LIMITS.nesting,
  maxTotalMergeKeys: 20 * CONFIG_LIMITS.entries,
}

interface ParserState {
  position: number
  result: unknown
  anchor: string | null
}

/** Leaves out empty documents, such as the one that a stray `---` makes. */
export function parseYaml(
  text: string,
  listener?: (event: string, state: ParserState) => void,
): unknown[] {
  const options = { ...OPTIONS, listener: listener as LoadOptions['listener'] }
  return loadAll(text, null, options).filter((document) => document !== null)
}
