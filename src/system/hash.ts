// These hashes use FNV-1a, because loading node:crypto would slow every start. Both are part of
// stored formats, so their values must not change.

const FNV = {
  32: { basis: 0x811c9dc5n, prime: 0x01000193n },
  64: { basis: 0xcbf29ce484222325n, prime: 0x100000001b3n },
}

/** Sixteen hex digits, from the text's UTF-8 bytes. */
export function fingerprint(text: string): string {
  return fnv1a(Buffer.from(text), 64).toString(16).padStart(16, '0')
}

/** Up to seven digits and letters, from the text's UTF-16 units. `CORDIS_ENTERED` holds these. */
export function shortFingerprint(text: string): string {
  const units = text.split('').map((unit) => unit.charCodeAt(0))
  return fnv1a(units, 32).toString(36)
}

function fnv1a(units: Iterable<number>, bits: keyof typeof FNV): bigint {
  const { basis, prime } = FNV[bits]
  let hash = basis
  for (const unit of units) hash = BigInt.asUintN(bits, (hash ^ BigInt(unit)) * prime)
  return hash
}
