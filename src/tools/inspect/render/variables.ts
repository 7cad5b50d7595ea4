import type { EnvOrigin } from '../../../env/layers/layers.ts'
import { formatPosition } from '../../../report/line.ts'
import type { Variable } from '../snapshot.ts'
import { type Cell, type Table, toned } from './table.ts'

const LAYER_NAMES: Record<string, string> = {
  launch: 'launch environment',
  override: 'command line',
}

function originText({ layer, file, line }: EnvOrigin): string {
  if (file === undefined) return LAYER_NAMES[layer] ?? layer
  return (layer === 'default' ? 'default in ' : '') + formatPosition({ file, line })
}

/** The value comes last, since it may be of any length. */
export function variableRow({ name, value, secret, origin }: Variable): Cell[] {
  if (!origin) return [toned('bold', name), toned('dim', 'not set')]
  const absent = toned(
    'dim',
    secret === undefined ? '(withheld: may be a secret)' : '(needs the declarations)',
  )
  return [
    toned('bold', name),
    toned('cyan', originText(origin)),
    value === '' ? toned('dim', '(empty)') : (value ?? absent),
  ]
}

export function renderVariables(variables: readonly Variable[], table: Table): string {
  return table(
    variables.flatMap((variable) => [
      variableRow(variable),
      ...variable.shadowed.map((unused) =>
        ['  shadows', originText(unused), unused.value ?? ''].map((text) => toned('dim', text)),
      ),
      ...(variable.description ? [[toned('dim', `  ${variable.description}`)]] : []),
    ]),
  )
}
