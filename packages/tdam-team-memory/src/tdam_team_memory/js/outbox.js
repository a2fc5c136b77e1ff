// Delivering findings to the server: in order, at least once, and without holding up an agent.

import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Refused } from './gateway.js'
import { Spool } from './spool.js'

const POLL_MS = 50
const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 15_000

let lastStamp = 0

export class Outbox {
  #spool
  #gateway
  #onError
  #leftovers
  /** The names of the findings that were added since the last `drain`. */
  #added = new Set()
  #refused = false
  #round = null
  #stop = new AbortController()
  #timer
  #pauseMs = 0

  constructor(folder, gateway, onError) {
    this.#spool = new Spool(folder, onError)
    this.#gateway = gateway
    this.#onError = onError
    this.#leftovers = this.#deliver()
  }

  /** The id makes a second delivery harmless, and the rising time keeps findings in order. */
  add(finding) {
    lastStamp = Math.max(Date.now(), lastStamp + 1)
    this.#added.add(this.#spool.add({ ...finding, id: randomUUID(), at: lastStamp }))
    if (!this.#pauseMs) this.#deliver()
  }

  /** Before a recall, give what an earlier process left a moment to arrive. */
  async caughtUp(timeoutMs) {
    await Promise.race([this.#leftovers, sleep(timeoutMs, null, { ref: false })])
  }

  /**
   * Wait until all that is queued now is delivered, and say whether the server took all of it.
   * It throws as soon as a delivery fails, or once `signal` aborts.
   */
  async drain(signal) {
    const awaited = new Set(this.#spool.names())
    const left = () => this.#spool.names().filter((name) => awaited.has(name)).length
    const aborted = new Promise((resolve) => signal.addEventListener('abort', resolve))
    while (left() && !signal.aborted) {
      await Promise.race([this.#deliver(), aborted])
      if (this.#pauseMs) break
      if (left()) await Promise.race([sleep(POLL_MS), aborted]) // another process is delivering
    }
    if (left()) {
      this.#stop.abort() // or a request that hangs would keep the process from ending
      throw new Error(`${left()} finding(s) wait in ${this.#spool.folder}.`)
    }
    const refused = this.#refused || [...this.#added].some((name) => this.#spool.isSetAside(name))
    this.#added.clear()
    this.#refused = false
    return !refused
  }

  #deliver() {
    if (!this.#round && this.#spool.names().length) {
      this.#round = this.#carry().then((pauseMs) => {
        this.#round = null
        if (this.#spool.names().length) this.#timer = setTimeout(() => this.#deliver(), pauseMs).unref()
      })
    }
    return this.#round
  }

  /** Send what waits, and return how long to pause before trying again. */
  async #carry() {
    clearTimeout(this.#timer)
    const lease = this.#spool.lease()
    if (!lease) {
      this.#pauseMs = 0
      return FIRST_PAUSE_MS
    }
    this.#stop = new AbortController()
    try {
      for (let entries; (entries = this.#spool.entries()).length; ) {
        for (const [name, finding] of entries) {
          if (!lease.isHeld) return FIRST_PAUSE_MS
          await this.#handOver(name, finding)
          this.#pauseMs = 0
        }
      }
    } catch (error) {
      if (!this.#pauseMs) this.#onError(new Error(`Findings stay queued. ${error.message}`))
      this.#pauseMs = Math.min(Math.max(2 * this.#pauseMs, FIRST_PAUSE_MS), LONGEST_PAUSE_MS)
    } finally {
      lease.release()
    }
    return this.#pauseMs
  }

  async #handOver(name, finding) {
    try {
      if (typeof finding?.text !== 'string') throw new Refused('Its file is damaged.')
      await this.#gateway.capture(finding, this.#stop.signal)
      this.#spool.remove(name)
    } catch (error) {
      if (!(error instanceof Refused)) throw error
      this.#refused = true
      this.#onError(new Error(`A finding was set aside as ${this.#spool.setAside(name)}. ${error.message}`))
    }
  }
}
