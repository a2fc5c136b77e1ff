// The right to deliver one outbox, so that two processes neither repeat nor reorder its findings.
//
// The lease is the file `lease-N` with the highest N. Whoever finds it lapsed creates `lease-N+1`,
// and the file system lets only one process do that.

import { readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { join } from 'node:path'

const RENEW_MS = 5000
const LAPSE_MS = 30_000
const NAME = /^lease-(\d+)$/

export class Lease {
  #folder
  #number
  #renewal

  /** Return the folder's lease, or null while another holder has it. */
  static take(folder) {
    const last = Math.max(0, ...numbers(folder))
    try {
      if (last && !hasLapsed(fileOf(folder, last))) return null
      const holder = `${process.pid} ${hostname()}`
      writeFileSync(fileOf(folder, last + 1), holder, { flag: 'wx', mode: 0o600 })
    } catch (error) {
      if (['EEXIST', 'ENOENT'].includes(error.code)) return null // another process was quicker
      throw error
    }
    for (const old of numbers(folder)) if (old <= last) rmSync(fileOf(folder, old), { force: true })
    return new Lease(folder, last + 1)
  }

  constructor(folder, number) {
    this.#folder = folder
    this.#number = number
    this.#renewal = setInterval(() => this.#date(new Date()), RENEW_MS).unref()
  }

  /** False if this process stalled for so long that another took over. */
  get isHeld() {
    return numbers(this.#folder).every((number) => number <= this.#number)
  }

  // The file stays, so that its number is not used again.
  release() {
    clearInterval(this.#renewal)
    this.#date(new Date(0))
  }

  #date(time) {
    try {
      utimesSync(fileOf(this.#folder, this.#number), time, time)
    } catch {
      // The next holder removed the file, or the lease will lapse by itself.
    }
  }
}

function fileOf(folder, number) {
  return join(folder, `lease-${number}`)
}

function numbers(folder) {
  return readdirSync(folder).flatMap((name) => NAME.exec(name)?.[1] ?? []).map(Number)
}

function hasLapsed(file) {
  if (Math.abs(Date.now() - statSync(file).mtimeMs) > LAPSE_MS) return true
  const [pid, host] = readFileSync(file, 'utf8').split(' ')
  return host === hostname() && !isRunning(Number(pid))
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0) // signal 0 only asks whether the process exists
  } catch (error) {
    return error.code !== 'ESRCH'
  }
}
