// A MemoryStore for open-multi-agent. index.d.ts documents the public names.

import { homedir } from 'node:os'
import { join } from 'node:path'
import { stripBlocks } from './block.js'
import { Gateway } from './gateway.js'
import { Outbox } from './outbox.js'
import { redact } from './redaction.js'

// The framework keeps its own state in the same store.
const RESERVED = /(?:^|\/)__oma_(?:checkpoint|approval)__\//
const COORDINATOR = 'coordinator'

/** Return text as it may be stored or sent. A server refuses half an emoji. */
function cleaned(text) {
  return redact(stripBlocks(String(text ?? '').toWellFormed()))
}

export class TeamMemory {
  #entries = new Map()
  #reporters = new Set()
  #gateway
  #outbox
  #recallTimeoutMs
  #endTimeoutMs
  #onError

  constructor({
    url = process.env.TDAM_GATEWAY_URL || 'http://127.0.0.1:8420',
    token = process.env.TDAI_GATEWAY_API_KEY ?? '',
    outbox = join(homedir(), '.tdam-team-memory'),
    recallTimeoutMs = 1200,
    endTimeoutMs = 10_000,
    onError = (error) => console.warn(`tdam-team-memory: ${error.message}`),
    ...unknown
  } = {}) {
    const [stray] = Object.keys(unknown)
    if (stray) throw new TypeError(`Unknown option "${stray}".`)
    for (const [name, value] of Object.entries({ recallTimeoutMs, endTimeoutMs })) {
      if (!Number.isInteger(value) || value < 1 || value > 3_600_000) {
        throw new TypeError(`${name} is a whole number from 1 to 3,600,000; got ${value}.`)
      }
    }
    this.#recallTimeoutMs = recallTimeoutMs
    this.#endTimeoutMs = endTimeoutMs
    this.#onError = (error) => {
      try {
        onError(error)
      } catch (fault) {
        console.warn(fault) // a faulty handler must not end the run either
      }
    }
    this.#gateway = new Gateway(url, token)
    this.#outbox = new Outbox(join(outbox, this.#gateway.account), this.#gateway, this.#onError)
  }

  async get(key) {
    return this.#entries.get(key) ?? null
  }

  async set(key, value, metadata) {
    this.#put(key, value, metadata)
    this.#captureEntry(key, value, metadata)
  }

  // What expires is scratch data, and is not captured.
  async setWithExpiry(key, value, expiresAtTurn, metadata) {
    this.#put(key, value, metadata, { expiresAtTurn })
  }

  // Atomic, since nothing is awaited between the comparison and the write.
  async compareAndSet(key, expected, value, metadata) {
    if ((this.#entries.get(key)?.value ?? null) !== expected) return false
    await this.set(key, value, metadata)
    return true
  }

  async list() {
    return [...this.#entries.values()]
  }

  async delete(key) {
    this.#entries.delete(key)
  }

  async clear() {
    this.#entries.clear()
  }

  // A field, so that it can be passed on without its object.
  beforeRun = async (context) => {
    const block = await this.recall(context.prompt)
    return block ? { ...context, prompt: `${block}\n\n${context.prompt}` } : context
  }

  async recall(query) {
    try {
      const signal = AbortSignal.timeout(this.#recallTimeoutMs)
      await this.#outbox.caughtUp(this.#recallTimeoutMs / 2)
      return await this.#gateway.recall(cleaned(query), signal)
    } catch (error) {
      this.#onError(new Error(`The agent goes on without memory. ${error.message}`))
      return ''
    }
  }

  capture(agent, text, task = '') {
    const [result, subject] = [text, task].map(cleaned)
    if (!result) return
    this.#outbox.add({
      agent: String(agent ?? '').replace(/\s+/g, ' ').trim().slice(0, 256) || 'unnamed',
      text: subject ? `Task: ${subject}\nResult: ${result}` : result,
    })
  }

  async end(result, goal) {
    // The store never gets the coordinator's answer, nor that of an agent who was given the whole goal.
    for (const [agent, { success, output }] of result?.agentResults ?? []) {
      const final = agent === COORDINATOR ? result.success : !this.#reporters.has(agent)
      if (success && final) this.capture(agent, output, goal)
    }
    this.#reporters.clear()
    const signal = AbortSignal.timeout(this.#endTimeoutMs)
    try {
      const taken = await this.#outbox.drain(signal)
      await this.#gateway.flush(signal)
      return taken
    } catch (error) {
      this.#onError(error)
      return false
    }
  }

  #put(key, value, metadata, rest) {
    const createdAt = this.#entries.get(key)?.createdAt ?? new Date()
    const copied = metadata && { metadata: { ...metadata } }
    this.#entries.set(key, { key, value, ...copied, createdAt, ...rest })
  }

  #captureEntry(key, value, metadata) {
    if (RESERVED.test(key) || metadata?.success === 'false') return
    // A delegated result is written under the name of the agent who asked for it.
    const agent = metadata?.delegatedTo ?? metadata?.agent
    this.#reporters.add(agent)
    this.capture(agent, value)
  }
}
