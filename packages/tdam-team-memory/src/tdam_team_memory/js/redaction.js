// Masking secrets before anything is stored or sent, by the rules of integrations_common.redaction.
// The package's tests hold the two to the same results.

const MASK = '[REDACTED]'
const raw = String.raw

const KEY_FORMATS = [
  /sk-(?=[\w-]{0,200}[A-Z0-9])(?:[a-z0-9]{2,8}-){0,3}(?:\w{20}|(?=[\w-]{40})[\w-]*?[A-Z])[\w-]*/,
  /[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  /(?:gh[pousr]_|hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}|memwell_[A-Za-z0-9]{40,}/,
  /github_pat_\w{22,}|(?:glpat-|ya29\.)[\w-]{20,}|xox[abeprs]-[\w-]{10,}|AIza[\w-]{35}/,
  /pypi-AgE[\w-]{40,}|SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*/,
].map((format) => format.source)
const KEY = new RegExp(raw`(?:(?<![\w-])|(?<=\\[nrt]))(?:${KEY_FORMATS.join('|')})`, 'g')
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]*(?:-(?!----)[^-]*)*-----END [A-Z ]{0,40}-----|(?:(?:\s|\\n)*[A-Za-z0-9+/=]{16,})*)/g
const IN_URL = /(:\/\/[^\s:/@]{0,256}:)(?!\d+\/|\$\{)[^\s/]{1,256}(?=@[\p{L}\d_[])/gu
const IN_HEADER =
  /((?:authorization\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?(?:basic|token)|\bbearer) )(?=[a-z._~+/-]{0,256}[\d=]|[a-z]{24})[\w.~+/-]{12,}=*/gi

const PASSWORD = raw`pass(?:word|wd|phrase|code|wort)|(?<=_)pass|(?<![a-z])pwd|mot de passe|contraseña|senha|пароль|密码|密碼|パスワード`
const CREDENTIAL = raw`(?:api|access|secret|private)[ _-]?key|client[_-]?secret|(?:access|auth|api|refresh|session|bot)[ _-]?token`
const IS_PASSWORD = new RegExp(`^(?:${PASSWORD})$`, 'i')
const ASSIGNMENT = new RegExp(
  [
    raw`(?<flag>--|<)?(?:(?<sure>${PASSWORD}|${CREDENTIAL})|secret|token)\\?["'\x60*]{0,2}`,
    raw`(?:[ \t]{0,8}(?<sign>:=|=>|=(?!=)|[:：])`,
    raw`|(?<=(?:--|<)(?:${PASSWORD}|${CREDENTIAL}|secret|token)\\?["'\x60*]{0,2})[ >]`,
    raw`|(?: (?:for|of|to|on)(?: [\w.@'-]{1,40}){1,3}?)? (?:is|was|ist|est|es|é)(?: now)?[: ]`,
    raw`| to |[是为は])[ \t]{0,8}`,
    raw`(?=(?<quote>\\?["'\x60])(?<quoted>[^\n]{0,512}?)\k<quote>|[“‘](?<curly>[^\n”’]{0,512})[”’]`,
    raw`|(?<bare>(?!["'\x60\\])(?:(?!</|\\n|",)[!-~À-ɏЀ-ӿ]){1,512}))`,
  ].join(''),
  'dgi',
)
const TEMPLATE = /^(?:\$\{.*|\$[A-Z_]+|\{\{?[\w .]*\}?\}?|<[\w -]*>?|%\(\w+\)?s?|%s|\*+|\[REDACTED.*)$/
const KEYWORD = /^(?:none|null|nil|true|false|str|string|bytes|secretstr|password|token|api_?key|yes|no)$/i
// Code that names a secret without giving it, a structure, a path, or "30-minute".
const CODE =
  /^(?:[a-z_][a-z_.]*[([].*|[A-Z][A-Za-z]+\(.*|[a-z_]+(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z]+)+|[{[].*|\/(?:[\w.-]+\/)+[\w.-]*|\d+-[a-z]+)$/
const NOT_A_WORD = /[\d!@#$%^&*_+=~]|[a-z][A-Z]|\w\.\w/

const DIGITS =
  /(?<![\w.-])(?:[2-6]\d{13,18}|[2-6]\d{3}([ \xa0\u202f-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\w|[.-]\w)/g
const ISSUED =
  /^(?:(?:4\d{3}|5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|6011|6[25]\d\d|64[4-9]\d|35[2-8]\d)\d{12}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11})$/

/** Replace keys, tokens, passwords and card numbers with `[REDACTED]`. */
export function redact(text) {
  const masked = text
    .replace(PRIVATE_KEY, MASK)
    .replace(IN_URL, `$1${MASK}`)
    .replace(IN_HEADER, `$1${MASK}`)
    .replace(KEY, MASK)
    .replace(DIGITS, (digits) => (isCard(digits.replace(/\D/g, '')) ? MASK : digits))
  return maskAssignments(masked)
}

function maskAssignments(text) {
  let [kept, done] = ['', 0]
  for (const { groups, indices } of text.matchAll(ASSIGNMENT)) {
    const value = groups.quoted ?? groups.curly ?? unpunctuated(groups.bare)
    const [start, end] = indices.groups.quoted ?? indices.groups.curly ?? indices.groups.bare
    if (start >= done && isSecret(groups, value, text.charAt(end))) {
      kept += text.slice(done, start) + MASK
      done = start + value.length
    }
  }
  return kept + text.slice(done)
}

/** Take off what belongs to the sentence or the code around a value. */
function unpunctuated(value) {
  const closers = ['()', '[]', '{}'].filter(([open]) => !value.includes(open)).map(([, close]) => close)
  const marks = [...'.,;:?"\'`\\', ...closers]
  return value.slice(0, value.split('').findLastIndex((each) => !marks.includes(each)) + 1)
}

function isSecret({ flag, sure, sign, bare }, value, next) {
  if (!value || TEMPLATE.test(value) || KEYWORD.test(value) || (bare && CODE.test(value))) return false
  // DB_PASS names a secret, and first_pass does not.
  if (sure?.toLowerCase() === 'pass' && sure !== 'PASS') return false
  if (!sure) return value.length >= 8 && !value.includes(' ') && /\d|[a-z][A-Z].*[a-z][A-Z]/.test(value)
  if (!bare || ['=', ':=', '=>'].includes(sign)) return true
  // In prose a plain word is no secret: "my password is wrong!", "Password: click here".
  if ((sign || flag) && ['', '\n', '\r', '<'].includes(next)) return value.length >= 4
  return value.length >= (IS_PASSWORD.test(sure) ? 4 : 8) && NOT_A_WORD.test(value.replace(/!+$/, ''))
}

function isCard(number) {
  const digits = [...number].reverse().map((digit, place) => digit * (1 + (place % 2)))
  return ISSUED.test(number) && digits.reduce((sum, each) => sum + (each > 9 ? each - 9 : each)) % 10 === 0
}

/** Redact every string in JSON data. */
export function redactValue(value) {
  return JSON.parse(JSON.stringify(value), (_, each) => (typeof each === 'string' ? redact(each) : each))
}
