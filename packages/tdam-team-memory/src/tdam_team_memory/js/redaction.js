// Masking secrets before anything is stored or sent.
//
// redaction.json holds the rules, and says how they are read. It is a copy of the file that Python
// reads, since npm installs this folder by itself. A test keeps the two the same.

import { readFileSync } from 'node:fs'

const MASK = '[REDACTED]'
const KEEP = [0, 0]
const NAME_FIELDS = ['name', 'key', 'header']
const NAME_CHARACTERS = 128
const { fragments, tables, rules, fields } = JSON.parse(readFileSync(new URL('redaction.json', import.meta.url)))
const compiled = new Map()

/** Replace keys, tokens, passwords and card numbers with `[REDACTED]`. */
export function redact(text) {
  let lower = lowered(text)
  for (const rule of rules.filter(({ hints }) => hints.some((hint) => lower.includes(hint)))) {
    let [kept, done] = ['', 0]
    for (const [start, end] of secrets(rule, text, lower)) {
      kept += text.slice(done, start) + MASK
      done = end
    }
    if (done) {
      text = kept + text.slice(done)
      lower = lowered(text)
    }
  }
  return text
}

/** Redact every string in JSON data, and whatever is filed under a secret's name. */
export function redactValue(value) {
  if (typeof value === 'string') return redact(value)
  // Only a header's name is sure in a list: ["password", "email"] is a list of fields.
  if (Array.isArray(value)) return value.map((item, place) => named(value[place - 1], item, 'header'))
  if (value === null || typeof value !== 'object') return value
  const entries = Object.entries(value)
  const byName = new Map(entries.map(([key, item]) => [key.toLowerCase(), item]))
  const label = byName.get(NAME_FIELDS.find((field) => byName.has(field)))
  return Object.fromEntries(
    entries.map(([key, item]) => [redact(key), named(key.toLowerCase() === 'value' ? label : key, item, 'secret')]),
  )
}

function named(whole, value, sure) {
  if (typeof whole !== 'string' || value === '') return redactValue(value)
  const name = whole.slice(-NAME_CHARACTERS)
  if (Array.isArray(value) && sure === 'secret') {
    return redactValue(value).map((item) => (typeof item === 'string' ? named(name, item, sure) : item))
  }
  if (typeof value !== 'string' && !Number.isInteger(value)) return redactValue(value)
  if (find(fields[sure], 'g', lowered(name), 0)) return MASK
  const pair = `"${name}"${sure === 'secret' ? ':' : ','} "${String(value).slice(0, 512)}"`
  return redact(pair).endsWith(`"${MASK}"`) ? MASK : redactValue(value)
}

function* secrets(rule, text, lower) {
  for (let place = 0, found; place < text.length && (found = find(rule.match, 'g', lower, place)); ) {
    const end = found.index + found[0].length
    const span = decide(rule.then, text, lower, end) ?? KEEP
    if (span !== KEEP) yield span
    place = Math.max(span[1], end, found.index + 1)
  }
}

/** Return the secret at `place`, `KEEP` if there is none, or null if no step applies. */
function decide(steps, text, lower, place) {
  for (const step of steps) {
    const span = typeof step === 'string' ? decide(tables[step], text, lower, place) : take(step, text, lower, place)
    if (span) return span
  }
  return null
}

function take(step, text, lower, place) {
  const found = find(step.match, 'dy', step.lowerCase ? lower : text, place)
  if (!found) return null
  if (step.then) return decide(step.then, text, lower, place + found[0].length)
  const secret = found.groups?.secret
  return secret && (!step.luhn || isCard(secret)) ? found.indices.groups.secret : KEEP
}

function find(source, flags, text, place) {
  if (!compiled.has(flags + source)) compiled.set(flags + source, new RegExp(expanded(source), flags))
  const pattern = compiled.get(flags + source)
  pattern.lastIndex = place
  return pattern.exec(text)
}

function expanded(source) {
  // `blank` goes inside [...], so it gets no group around it.
  const fragment = (_, name) => (name === 'blank' ? fragments.blank : `(?:${expanded(fragments[name])})`)
  return source.replace(/\{\{([a-z ]+)\}\}/g, fragment)
}

function isCard(number) {
  const digits = [...number.replace(/\D/g, '')].reverse().map((digit, place) => digit * (1 + (place % 2)))
  return digits.reduce((sum, each) => sum + (each > 9 ? each - 9 : each)) % 10 === 0
}

/** Keep each character in its place: only the Turkish İ becomes two in lower case. */
function lowered(text) {
  return text.replaceAll('İ', 'i').toLowerCase()
}
