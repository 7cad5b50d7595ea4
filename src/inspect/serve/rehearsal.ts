/** Marks the launcher of `check --boot`. It is a shared symbol, since a project may have its own copy of this package. */
export const REHEARSAL: unique symbol = Symbol.for('cordis-boot.rehearsal')
