// Findings on their way to the server: a file for each, until the server has it.

import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { digest, Refused } from './gateway.js'

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 15_000

export class Outbox {
  #waiting = new Map()
  #folder
  #gateway
  #onError
  #leftovers
  #round = null
  #timer
  #pauseMs = 0
  #refusals = 0

  constructor(folder, gateway, onError) {
    this.#folder = folder
    this.#gateway = gateway
    this.#onError = onError
    const names = this.#onDisk(() => readdirSync(folder)) ?? []
    const left = names
      .filter((name) => name.endsWith('.json'))
      .map((name) => [name, this.#onDisk(() => JSON.parse(readFileSync(join(folder, name), 'utf8')))])
      .filter(([, finding]) => finding)
    this.#waiting = new Map(left.sort(([, a], [, b]) => a.at - b.at))
    this.#leftovers = this.#deliver()
  }

  add({ agent, text }) {
    const name = `${digest(agent, text)}.json`
    if (this.#waiting.has(name)) return
    const finding = { agent, text, at: Date.now() }
    this.#waiting.set(name, finding)
    this.#onDisk(() => {
      const draft = join(this.#folder, `${name}.${process.pid}`)
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 })
      writeFileSync(draft, JSON.stringify(finding), { mode: 0o600 })
      renameSync(draft, join(this.#folder, name))
    })
    if (!this.#pauseMs) this.#deliver()
  }

  /** Before a recall, give what an earlier process left a moment to arrive. */
  async caughtUp(timeoutMs) {
    await Promise.race([this.#leftovers, sleep(timeoutMs, null, { ref: false })])
  }

  /** Wait until nothing is queued, and say whether nothing was refused since the last time. */
  async drain(signal) {
    const expired = new Promise((resolve) => signal.addEventListener('abort', resolve))
    while (this.#waiting.size && !signal.aborted) {
      await Promise.race([this.#deliver(), expired])
      if (this.#waiting.size) await Promise.race([sleep(FIRST_PAUSE_MS), expired])
    }
    if (this.#waiting.size) throw new Error(`${this.#waiting.size} finding(s) wait in ${this.#folder}.`)
    const refusals = this.#refusals
    this.#refusals = 0
    return !refusals
  }

  #deliver() {
    if (this.#waiting.size) this.#round ??= this.#carry()
    return this.#round
  }

  async #carry() {
    clearTimeout(this.#timer)
    try {
      // A Map's iterator also reaches what is added meanwhile.
      for (const [name, finding] of this.#waiting) {
        await this.#handOver(join(this.#folder, name), finding)
        this.#waiting.delete(name)
        this.#pauseMs = 0
      }
    } catch (error) {
      if (!this.#pauseMs) this.#onError(new Error(`Findings stay queued. ${error.message}`))
      this.#pauseMs = Math.min(Math.max(2 * this.#pauseMs, FIRST_PAUSE_MS), LONGEST_PAUSE_MS)
      this.#timer = setTimeout(() => this.#deliver(), this.#pauseMs).unref()
    }
    this.#round = null
  }

  async #handOver(file, finding) {
    try {
      await this.#gateway.capture(finding)
      this.#onDisk(() => rmSync(file))
    } catch (error) {
      if (!(error instanceof Refused)) throw error
      this.#refusals += 1
      this.#onDisk(() => renameSync(file, `${file}.refused`))
      this.#onError(new Error(`A finding was set aside as ${file}.refused. ${error.message}`))
    }
  }

  // Without the disk, findings still wait in memory. A missing file was another process's to send.
  #onDisk(action) {
    try {
      return action()
    } catch (error) {
      if (error.code !== 'ENOENT') {
        this.#onError(new Error(`The outbox ${this.#folder} failed: ${error.code ?? error.name}.`))
      }
      return undefined
    }
  }
}
