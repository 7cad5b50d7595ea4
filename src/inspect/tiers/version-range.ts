// npm's ranges. The semver package is some forty files, which alone would use up the time that `enter` has.

interface Version {
  /** Cut short at the first wildcard. */
  numbers: number[]
  prerelease: string[]
}

const COMPARATOR = /^(<=|>=|<|>|=|\^|~)?v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})(?:-([\w.-]+))?(?:\+[\w.-]+)?$/

/** Undefined for what is no range, such as `workspace:*` or a tag. */
export function satisfies(installed: string, range: string): boolean | undefined {
  const version = parse(installed)
  const alternatives = range.split('||').map((alternative) => {
    const comparators = alternative.trim().replace(/^(\S+) +- +(\S+)$/, '>=$1 <=$2').replace(/([<>=^~]) +/g, '$1')
    return (comparators || '*').split(/\s+/).map(parse)
  })
  if (!version || alternatives.flat().includes(undefined)) return
  return alternatives.some((bounds) => bounds.every((bound) => holds(version, bound!)) && bounds.some((bound) => admits(version, bound!)))
}

function parse(text: string): (Version & { operator: string }) | undefined {
  const [, operator = '=', digits, prerelease] = COMPARATOR.exec(text) ?? []
  if (digits === undefined) return
  return { operator, numbers: digits.replace(/[xX*].*/, '').split('.').filter(Boolean).map(Number), prerelease: prerelease?.split('.') ?? [] }
}

function holds(version: Version, bound: Version & { operator: string }): boolean {
  const { operator, numbers } = bound
  const order = compareNumbers(version, numbers) || (numbers.length === 3 ? comparePrerelease(version.prerelease, bound.prerelease) : 0)
  if (operator !== '^' && operator !== '~') return operator.includes(order < 0 ? '<' : order > 0 ? '>' : '=')
  const fixed = operator === '~' ? 2 : numbers.findIndex((number) => number > 0) + 1 || 3
  return order >= 0 && compareNumbers(version, numbers.slice(0, fixed)) === 0
}

/** A prerelease counts only where the range names a prerelease of the same version. */
function admits(version: Version, bound: Version): boolean {
  return version.prerelease.length === 0 || (bound.prerelease.length > 0 && compareNumbers(version, bound.numbers) === 0)
}

function compareNumbers(version: Version, numbers: readonly number[]): number {
  return numbers.map((number, at) => version.numbers[at]! - number).find(Boolean) ?? 0
}

function comparePrerelease(a: readonly string[], b: readonly string[]): number {
  if (a.length === 0 || b.length === 0) return b.length - a.length
  const [left, right] = [a, b].map((parts) => parts.map((part) => /^\d+$/.test(part) ? part.padStart(20, '0') : part).join(' '))
  return Number(left! > right!) - Number(left! < right!)
}
