// The six gateway routes, on a memwell server or on TDAM itself.

import { createHash } from 'node:crypto'
import { wrap } from './block.js'

const MEMWELL_TOKEN = /^memwell_([A-Za-z0-9]{12})[A-Za-z0-9]{40}$/
const SESSION = 'findings'
const CAPTURE_MS = 15_000
const QUERY_END = 1000
// Any other failure may pass: a wrong token or address can be put right.
const FINAL_STATUSES = [400, 413, 422]
// TDAM silently drops a message that is not stamped later than its own clock, which may be ahead.
const LEADS_MS = [1000, 120_000, 86_400_000]
// An invisible joiner hides from TDAM's cleaning what it would delete.
const AT_RISK = /^(?=\[|\*\*\[|System:)|(?<=`)(?=``)/gm
const JOINER = '\u2060'
const MESSAGE = /\n\n---\n\*\*\[\w+\]\*\* Session: .*\n\n/
const FACT = /\n\n- \*\*\[\w+\]\*\*.*\n {2}/
const REPORT = /^I'm "(.+?)" from the .+? team\. Reporting my completed work:\n\n/

/** The server said no, and would say no again. */
export class Refused extends Error {}

export function digest(...parts) {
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
    /** The server and the user. It is not the secret, so it outlasts a change of token. */
    this.account = digest(this.#url, owner)
  }

  async capture({ agent, text, at }) {
    // TDAM learns only from the user's slot. A memwell server knows this wording for a finding.
    const report = `I'm "${agent}" from the agent team. Reporting my completed work:\n\n`
    if (this.#isMemwell) {
      if (await this.#send(SESSION, report + text, at)) return
    } else {
      // TDAM distils only a session's first capture at once, and cannot tell a repeat.
      const session = `${SESSION}-${digest(agent, text)}`
      const sought = { query: ends(`${agent} ${text}`), limit: 20 }
      const { results } = await this.#post('/search/conversations', sought)
      if (results.includes(`Session: ${session}-`)) return
      const content = report + text.replace(AT_RISK, JOINER)
      for (const lead of LEADS_MS) {
        if (await this.#send(`${session}-${lead}`, content, Date.now() + lead)) return
      }
    }
    throw new Refused(`${this.#url} answered HTTP 200 but dropped the finding.`)
  }

  async recall(text, signal) {
    if (!text) return ''
    const query = ends(text)
    const recalled = this.#post('/recall', { query, session_key: SESSION }, signal)
    if (this.#isMemwell) return (await recalled).context
    const search = async (what, header) => {
      const { total, results } = await this.#post(`/search/${what}`, { query }, signal)
      return total ? results.replaceAll(JOINER, '').split(header).slice(1) : []
    }
    // TDAM's context lacks the facts that it found, and facts lag behind the messages.
    const [{ context }, facts, messages] = await Promise.all([
      recalled,
      search('memories', FACT),
      search('conversations', MESSAGE),
    ])
    const [, persona = ''] = /^<user-persona>\n(.*?)^<\/user-persona>/ms.exec(context) ?? []
    const distilled = facts.filter((fact) => !messages.some((said) => said.includes(fact.trim())))
    return wrap([
      ...messages.map(credited),
      ...[...distilled, persona].filter(Boolean).map((written) => `agent (TDAM): ${written}`),
    ])
  }

  // TDAM's messages are searchable at once, and its `/session/end` extracts nothing.
  async flush(signal) {
    if (this.#isMemwell) await this.#post('/session/end', { session_key: SESSION }, signal)
  }

  async #send(session, content, timestamp) {
    const { l0_recorded: count } = await this.#post('/capture', {
      session_key: session,
      // Both are required, but `messages` is stored in their place.
      user_content: content,
      assistant_content: '-',
      messages: [{ role: 'user', content, timestamp }],
    })
    if (!Number.isInteger(count)) throw new Error(`${this.#url} did not say what it stored.`)
    return count > 0
  }

  async #post(path, body, signal = AbortSignal.timeout(CAPTURE_MS)) {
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

function credited(message) {
  return REPORT.test(message) ? message.replace(REPORT, 'agent ($1): ') : `said: ${message}`
}

/** The ends of a long prompt hold its question. */
function ends(text) {
  const long = text.length > 2 * QUERY_END
  return (long ? `${text.slice(0, QUERY_END)} ${text.slice(-QUERY_END)}` : text).toWellFormed()
}
