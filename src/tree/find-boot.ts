// How other code finds a boot: from its context, or as it begins.
import { channel } from 'node:diagnostics_channel'
import type { Context } from 'cordis'
import type { EntryRecord } from '../diagnose/record.ts'
import { bareRecords, readRecords } from '../diagnose/records.ts'
import type { BootHandle } from './handle.ts'

const HANDLE = Symbol('boot handle')
/** `installFailLoud` and `boot` share no argument, so each boot is announced here. */
const boots = channel(Symbol('cordis-boot'))

export function announceBoot(ctx: Context, handle: BootHandle): void {
  Reflect.set(ctx, HANDLE, handle)
  boots.publish(handle)
}

/**
 * Calls `listener` with each boot of this process as it begins. Returns the function that stops it.
 */
export function onBoot(listener: (handle: BootHandle) => void): () => void {
  const subscriber = (handle: unknown): void => listener(handle as BootHandle)
  boots.subscribe(subscriber)
  return () => void boots.unsubscribe(subscriber)
}

/** The boot that a context belongs to, if `boot` made it. */
export function handleOf(ctx: Context): BootHandle | undefined {
  return (ctx as { [HANDLE]?: BootHandle })[HANDLE]
}

/** The records of any context. */
export function recordsOf(ctx: Context): EntryRecord[] {
  return handleOf(ctx)?.records() ?? (ctx.registry ? readRecords(ctx) : bareRecords(ctx))
}
