// A dry run has no services, so some of what it sees may be different in a real start. `check` must
// not refuse an app for that.

import type { Context } from 'cordis'
import { handleOf } from '../../boot/handle.ts'
import { holdsExpression, INCLUDE_NAMES, isExpression } from '../../config/entry.ts'
import { advise, type EntryRecord } from '../../diagnose/records/record.ts'
import { GIVEN_SERVICES } from '../../diagnose/rules/services.ts'
import { leaveOutForCommand } from '../../diagnose/service-graph.ts'
import { UndeclaredVariable } from '../../env/loaded.ts'
import type { Problem } from '../../report/problem.ts'
import type { Evaluate } from './expressions.ts'

export interface DryRunRecord extends EntryRecord {
  /** A real start may mount other entries in this group or include, or none. */
  membersMayDiffer?: boolean
  /** Only a real start can show whether it is enabled. */
  mayBeDisabled?: boolean
  /** About a config that is wrong now, and that may not stop a real start. */
  warning?: Problem
}

const MAY_BE_DISABLED: Partial<DryRunRecord> = {
  mayBeDisabled: true,
  state: 'unknown',
  injects: [],
  declaredServices: undefined,
  failure: undefined,
}

/** Has the boot of `ctx` wait for no service, and its records say only what holds for a real start. */
export function keepCertainFacts(ctx: Context, evaluate: Evaluate): void {
  /** The injects of each mounted entry, under its options. */
  const injects = new WeakMap<object, string[]>()
  ctx.on('internal/plugin', ({ entry, inject }) => {
    // The fibers that come later are an include's own children.
    if (!entry || injects.has(entry.options)) return
    injects.set(entry.options, Object.keys(inject))
    for (const service of Object.keys(inject)) delete inject[service]
  })

  handleOf(ctx)!.reviseRecords = (all: DryRunRecord[]) => {
    const records = all.filter(({ options }) => options)
    const byId = new Map(records.map((record) => [record.id, record]))
    for (const record of records) {
      const options = record.options!
      const parent = byId.get(record.parent!)
      record.injects = injects.get(options) ?? []
      record.startMs = undefined
      if (record.state === 'active') record.state = 'unknown'
      if (parent?.membersMayDiffer) record.optional = true
      // A group may wait for its service for good, and an include for the plugin that writes its file.
      record.membersMayDiffer = Boolean(options.inject || parent?.membersMayDiffer)

      if (parent?.mayBeDisabled || evaluate(options.disabled).readsContext) {
        Object.assign(record, MAY_BE_DISABLED, { membersMayDiffer: true })
      } else if (injects.has(options)) {
        reviseConfigFailure(record, evaluate)
      }
      // No start declares a variable, though another bin may have declarations of its own.
      if (record.failure?.cause instanceof UndeclaredVariable) record.failure.needsHost = true
    }
    // A real start never reads the config of an entry that the command leaves out.
    leaveOutForCommand(records, (record) => record.injects)
    return records
  }
}

/** Once an empty plugin is mounted, only its config can make it fail. */
function reviseConfigFailure(record: DryRunRecord, evaluate: Evaluate): void {
  const { options, injects, failure } = record
  const isInclude = INCLUDE_NAMES.includes(record.specifier)
  if (!failure && !isInclude) return
  if (evaluate(options!.config, injects).readsContext) {
    Object.assign(record, { state: 'unknown', failure: undefined, membersMayDiffer: true })
  } else if (isInclude) {
    record.optional ||= record.membersMayDiffer!
  } else if (startMayDiffer(record, evaluate)) {
    Object.assign(record, { state: 'unknown', failure: undefined })
    // A name that is missing now may be that of a service.
    if (failure!.cause instanceof ReferenceError) return
    const hint = options!.mayWait
      ? 'this will be an error when the plugin starts'
      : 'that stops the start, unless a plugin that it waits for changes the result'
    record.warning = advise(record, { ...failure!, isUncertain: true, hint })
  }
}

/** A config is read only once the entry's injects are there, which a dry run does not wait for. */
function startMayDiffer(record: EntryRecord, evaluate: Evaluate): boolean {
  const { injects, options, failure } = record
  if (injects.every((name) => GIVEN_SERVICES.includes(name))) return false
  if (options!.mayWait) return true
  // A provider may set what an expression reads, but not a declared variable.
  if (failure!.cause instanceof UndeclaredVariable) return false
  const mayChange = (code: string): boolean => !/^env\.\w+$/.test(code)
  return holdsExpression(options!.config, mayChange) && !isFaultOfLiteral(record, evaluate)
}

/**
 * The schema refuses a value that is written out, and no expression is still without a value. A
 * schema may judge one value by another, so one that is missing could explain the refusal.
 */
function isFaultOfLiteral({ options, failure }: EntryRecord, evaluate: Evaluate): boolean {
  if (!failure!.path) return false
  let refused = options!.config
  for (const key of failure!.path) if (!isExpression(refused)) refused = Object(refused)[key]
  const isUnset = (code: string): boolean => (evaluate({ __jsExpr: code }).value ?? '') === ''
  return !holdsExpression(refused) && !holdsExpression(options!.config, isUnset)
}
