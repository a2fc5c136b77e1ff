// The calls to a memwell server, or to TDAM's own gateway.

import { createHash } from 'node:crypto'
import { wrap } from './block.js'

const MEMWELL_TOKEN = /^memwell_([A-Za-z0-9]{12})[A-Za-z0-9]{40}$/
const SESSION = 'findings'
const CAPTURE_MS = 15_000
const QUERY_END = 1000
const BLOCK_TOKENS = 1500
// Any other failure may pass: a wrong token or address can be put right.
const FINAL_STATUSES = [400, 413, 422]
// TDAM silently drops a message that is not stamped later than its own clock, which may be ahead.
const LEADS_MS = [1000, 120_000, 86_400_000]
// An invisible joiner hides from TDAM's cleaning what it would delete.
const AT_RISK = /^(?=\[|\*\*\[|System:)|(?<=`)(?=``)/gm
const JOINER = '\u2060'
const MESSAGE = /\n\n---\n\*\*\[\w+\]\*\* Session: (.*)\n\n/
const STORED_AT = /\[(\d{4}-\d\d-\d\dT[\d:.]+Z)\]/
const FACT = /\n\n- \*\*\[\w+\]\*\*.*\n {2}/
const REPORT = /^I'm "(.+?)" from the .+? team\. Reporting my completed work:\n\n/

/** The server said no, and would say no again. */
export class Refused extends Error {}

function digest(...parts) {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32)
}

export class Gateway {
  #url
  #token
  #isMemwell

  constructor(url, token) {
    const parsed = URL.canParse(url) ? new URL(url) : null
    // No message repeats the URL, which may hold the token.
    if (!/^https?:$/.test(parsed?.protocol) || parsed.href !== parsed.origin + parsed.pathname) {
      throw new TypeError('url is http(s)://host[:port][/path]. Pass a token as `token`.')
    }
    this.#url = parsed.href.replace(/\/+$/, '')
    this.#token = token.trim()
    if (!/^[ -~]*$/.test(this.#token)) {
      throw new TypeError('The token holds a character that no header can.')
    }
    const [, owner] = MEMWELL_TOKEN.exec(this.#token) ?? []
    this.#isMemwell = Boolean(owner)
    /** Names the server and the user. It leaves out the secret, so it outlasts a change of token. */
    this.account = digest(this.#url, owner)
  }

  /** Whether the server is memwell's. TDAM has no namespaces, shared memories or metadata. */
  get isMemwell() {
    return this.#isMemwell
  }

  async capture({ id, agent, text, at, namespace, metadata }, stop) {
    const signal = () => AbortSignal.any([stop, AbortSignal.timeout(CAPTURE_MS)])
    // TDAM learns only from the user's slot. A memwell server knows this wording for a finding.
    const report = `I'm "${agent}" from the agent team. Reporting my completed work:\n\n`
    if (this.#isMemwell) {
      const message = { id, content: report + text, timestamp: at }
      if (await this.#send({ session_key: SESSION, namespace, metadata }, message, signal())) return
    } else {
      // TDAM distils only a session's first capture at once, so each finding gets its own session.
      const session = `${SESSION}-${digest(agent, text)}-`
      if (await this.#isLatest(session, report, `${agent} ${text}`, signal())) return
      const content = report + text.replace(AT_RISK, JOINER)
      for (const lead of LEADS_MS) {
        const message = { content, timestamp: Date.now() + lead }
        if (await this.#send({ session_key: `${session}${at}-${lead}` }, message, signal())) return
      }
    }
    throw new Refused(`${this.#url} answered HTTP 200 but dropped the finding.`)
  }

  async recall(text, { namespace, shared }, signal) {
    if (!text) return ''
    const query = ends(text)
    if (this.#isMemwell) {
      return (await this.#post('/v1/context', { query, namespace, shared, budget: BLOCK_TOKENS }, signal)).context
    }
    // TDAM's context lacks the facts that it found, and its facts lag behind its messages.
    const [{ context }, facts, found] = await Promise.all([
      this.#post('/recall', { query, session_key: SESSION }, signal),
      this.#search('memories', { query }, signal).then((results) => results.split(FACT).slice(1)),
      this.#search('conversations', { query }, signal).then(messagesIn),
    ])
    // Of a finding that was reported twice, only the later report is shown.
    const messages = found.filter((a) => !found.some((b) => b.text === a.text && b.at > a.at))
    const [, persona = ''] = /^<user-persona>\n(.*?)^<\/user-persona>/ms.exec(context) ?? []
    const distilled = facts.filter((fact) => !messages.some(({ text }) => text.includes(fact.trim())))
    return wrap([
      ...messages.sort((a, b) => b.at.localeCompare(a.at)).map(credited),
      ...[...distilled, persona].filter(Boolean).map((written) => `agent (TDAM): ${written}`),
    ])
  }

  /** Say whether the server answers at all. */
  async answers(signal) {
    try {
      const response = await fetch(`${this.#url}/health`, { redirect: 'error', signal })
      await response.arrayBuffer()
      return response.status < 500
    } catch {
      return false
    }
  }

  // TDAM's messages are searchable at once, and its `/session/end` extracts nothing.
  async flush(signal) {
    if (this.#isMemwell) await this.#post('/session/end', { session_key: SESSION }, signal)
  }

  /** TDAM cannot tell a repeat. A finding is one if its agent has said nothing on the subject since. */
  async #isLatest(session, report, words, signal) {
    const found = await this.#search('conversations', { query: ends(words), limit: 20 }, signal)
    const own = messagesIn(found).filter(({ text }) => text.startsWith(report))
    const others = own.filter(({ header }) => !header.startsWith(session))
    return own.some(({ header, at }) => header.startsWith(session) && others.every((other) => other.at < at))
  }

  async #search(what, body, signal) {
    const { total, results } = await this.#post(`/search/${what}`, body, signal)
    return total ? results.replaceAll(JOINER, '') : ''
  }

  async #send(fields, message, signal) {
    // The two texts are required, but `messages` is stored in their place.
    const texts = { user_content: message.content, assistant_content: '-' }
    const body = { ...fields, ...texts, messages: [{ role: 'user', ...message }] }
    const { l0_recorded: count } = await this.#post('/capture', body, signal)
    if (!Number.isInteger(count)) throw new Error(`${this.#url} did not say what it stored.`)
    return count > 0
  }

  async #post(path, body, signal) {
    const headers = { 'Content-Type': 'application/json' }
    if (this.#token) headers.Authorization = `Bearer ${this.#token}`
    const request = { method: 'POST', headers, body: JSON.stringify(body), redirect: 'error', signal }
    const response = await fetch(this.#url + path, request).catch((error) => {
      throw new Error(`${this.#url} did not answer: ${error.cause?.message ?? error.message}`)
    })
    const reply = await response.json().catch(() => null)
    // TDAM 2.0 reports a failed recall as a success with a code.
    if (response.ok && reply && !reply.code) return reply
    const said = String(reply?.error ?? reply?.message ?? 'The reply was unreadable.')
    const detail = this.#token ? said.replaceAll(this.#token, '[REDACTED]') : said
    const Failure = FINAL_STATUSES.includes(response.status) ? Refused : Error
    throw new Failure(`${this.#url} answered HTTP ${response.status}. ${detail.slice(0, 300)}`)
  }
}

function messagesIn(results) {
  const [, ...parts] = results.split(MESSAGE)
  return parts.flatMap((header, place) =>
    place % 2 ? [] : { header, at: STORED_AT.exec(header)?.[1] ?? '', text: parts[place + 1].trim() },
  )
}

function credited({ at, text }) {
  const said = REPORT.test(text) ? text.replace(REPORT, 'agent ($1): ') : `said: ${text}`
  return at ? `[${at.slice(0, 10)}] ${said}` : said
}

/** The ends of a long prompt hold its question. */
function ends(text) {
  const long = text.length > 2 * QUERY_END
  return (long ? `${text.slice(0, QUERY_END)} ${text.slice(-QUERY_END)}` : text).toWellFormed()
}
