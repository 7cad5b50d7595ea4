import { spawn } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { projectRoot, scratch } from './scratch.ts'

export const binPath = (name) => join(projectRoot, 'dist/bins', `${name}.js`)

/** Starts Node with a minimal environment and its own home folder. Killed when the test ends. */
export function startNode(args, { env = {}, ...options } = {}) {
  const child = spawn(process.execPath, args, {
    env: { PATH: process.env.PATH, HOME: scratch(), ...env },
    ...options,
  })
  const output = { stdout: '', stderr: '' }
  child.stdout?.setEncoding('utf8').on('data', (text) => (output.stdout += text))
  child.stderr?.setEncoding('utf8').on('data', (text) => (output.stderr += text))
  child.stdin?.on('error', () => {})
  onTestFinished(() => void child.kill('SIGKILL'))
  return {
    child,
    output,
    done: new Promise<{ status: number; signal: string; stdout: string; stderr: string }>(
      (resolve) => {
        child.on('close', (status, signal) => resolve({ status, signal, ...output }))
      },
    ),
    /** Resolves once `text` has been printed, on either stream. */
    printed: (text) =>
      vi.waitFor(
        () => {
          if (!(output.stdout + output.stderr).includes(text))
            throw new Error(`never printed "${text}": ${JSON.stringify(output)}`)
        },
        { timeout: 30_000, interval: 10 },
      ),
  }
}

export function runNode(args, { input = '', ...options } = {}) {
  const { child, done } = startNode(args, options)
  child.stdin?.end(input)
  return done
}

export const startBin = (name, args = [], options = {}) =>
  startNode([binPath(name), ...args], options)
export const runBin = (name, args = [], options = {}) => runNode([binPath(name), ...args], options)

export function isRunning(pid) {
  try {
    process.kill(pid, 0)
    const isZombie = existsSync('/proc') && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
    return !isZombie
  } catch {
    return false
  }
}
