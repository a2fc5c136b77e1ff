// A MemoryStore for open-multi-agent. index.d.ts documents the public names.

import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { stripBlocks } from './block.js'
import { Gateway } from './gateway.js'
import { Outbox } from './outbox.js'
import { redact, redactValue } from './redaction.js'

// The framework keeps its own state in the same store.
const RESERVED = /(?:^|\/)__oma_(?:checkpoint|approval)__\//
const COORDINATOR = 'coordinator'
const PROBE_AFTER_MS = 250

/** Return text as it may be stored or sent. A server refuses half an emoji. */
function cleaned(text) {
  return redact(stripBlocks(String(text ?? '').toWellFormed()))
}

/** The coordinator's `output` is its plan and then its answer. Its last message is the answer alone. */
function lastMessage({ messages = [] }) {
  const { role, content = [] } = messages.at(-1) ?? {}
  return role === 'assistant' ? content.map((part) => (part.type === 'text' ? part.text : '')).join('') : ''
}

function checkScope({ namespace, shared, metadata }) {
  const isId = (value) => typeof value === 'string' && value.trim() && value.length <= 512
  if (namespace !== undefined && !isId(namespace)) throw new TypeError('namespace is a name of 1 to 512 characters.')
  if (shared !== undefined && !(Array.isArray(shared) && shared.every(isId))) {
    throw new TypeError('shared is an array of user ids, such as ["handbook"].')
  }
  if (metadata !== undefined && !JSON.stringify(metadata)?.startsWith('{')) {
    throw new TypeError('metadata is an object.')
  }
}

export class TeamMemory {
  #entries = new Map()
  /** The last finding of each agent that has reported in this run. */
  #latest = new Map()
  #reporters = new Set()
  #labels
  #readFrom
  #gateway
  #outbox
  #recallTimeoutMs
  #endTimeoutMs
  #onError

  constructor({
    url = process.env.TDAM_GATEWAY_URL || 'http://127.0.0.1:8420',
    token = process.env.TDAI_GATEWAY_API_KEY ?? '',
    outbox = resolve(homedir(), '.tdam-team-memory'),
    namespace,
    shared,
    metadata,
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
    checkScope({ namespace, shared, metadata })
    this.#gateway = new Gateway(url, token)
    if (!this.#gateway.isMemwell && (namespace || shared?.length || metadata)) {
      throw new TypeError('namespace, shared and metadata need a memwell server and its token.')
    }
    this.#readFrom = { namespace, shared: shared && [...shared] }
    this.#labels = { namespace, metadata: metadata && redactValue(JSON.parse(JSON.stringify(metadata))) }
    this.#outbox = new Outbox(resolve(outbox, this.#gateway.account), this.#gateway, this.#onError)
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
      return await this.#gateway.recall(cleaned(query), this.#readFrom, signal)
    } catch (error) {
      this.#onError(new Error(`The agent goes on without memory. ${error.message}`))
      return ''
    }
  }

  capture(agent, text, task = '') {
    const [result, subject] = [text, task].map(cleaned)
    if (!result) return
    const name = String(agent ?? '').replace(/\s+/g, ' ').trim().slice(0, 256) || 'unnamed'
    const finding = subject ? `Task: ${subject}\nResult: ${result}` : result
    // Only a direct repeat is dropped. Words that come again after others may be a change of mind.
    if (this.#latest.get(name) === finding) return
    this.#latest.set(name, finding)
    this.#outbox.add({ agent: name, text: finding, ...this.#labels })
  }

  async end(result, goal = result?.goal) {
    if (result && !result.planOnly) this.#captureAnswer(result, goal)
    this.#reporters.clear()
    this.#latest.clear()
    const waiting = new AbortController()
    const deadline = setTimeout(() => waiting.abort(), this.#endTimeoutMs)
    // A server that is busy is worth waiting for, and one that answers nothing is not.
    const probe = setTimeout(async () => {
      const signal = AbortSignal.any([waiting.signal, AbortSignal.timeout(this.#recallTimeoutMs)])
      if (!(await this.#gateway.answers(signal))) waiting.abort()
    }, PROBE_AFTER_MS)
    try {
      const taken = await this.#outbox.drain(waiting.signal)
      await this.#gateway.flush(waiting.signal)
      return taken
    } catch (error) {
      this.#onError(error)
      return false
    } finally {
      for (const timer of [deadline, probe]) clearTimeout(timer)
      waiting.abort()
    }
  }

  // The store never gets the coordinator's answer, nor that of an agent who was given the whole goal.
  #captureAnswer({ success, agentResults }, goal) {
    for (const [agent, result] of agentResults ?? []) {
      if (!result.success) continue
      if (agent === COORDINATOR) {
        if (success) this.capture(agent, lastMessage(result), goal)
      } else if (!this.#reporters.has(agent)) {
        this.capture(agent, result.output, goal)
      }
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
