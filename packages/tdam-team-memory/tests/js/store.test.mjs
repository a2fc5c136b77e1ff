import assert from 'node:assert/strict'
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import fs, { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { syncBuiltinESMExports } from 'node:module'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { folder, MODULE, TeamMemory } from './setup.mjs'

const TOKEN = `memwell_${'a'.repeat(12)}${'S'.repeat(40)}`
const BY = { agent: 'analyst' }

/** A store on a server whose `fault` is a status and a body, or 'hang'. Captures wait for `gate`. */
async function open(t, options) {
  const server = { findings: [], bodies: [], fault: null, gate: null }
  const http = createServer(async (request, response) => {
    const body = request.method === 'GET' ? {} : await json(request).catch(() => null)
    server.bodies.push(body)
    if (!body || server.fault === 'hang') return
    if (request.url === '/capture') await server.gate
    const [status, reply] = server.fault ?? [200, { l0_recorded: 1, context: '', flushed: true }]
    if (!server.fault && request.url === '/capture') {
      server.findings.push(body.user_content.replace(/^I'm "(.*)" from .*\n\n/, '$1: '))
      http.emit('captured')
    }
    response.writeHead(status).end(JSON.stringify(reply))
  })
  await once(http.listen(0, '127.0.0.1'), 'listening')
  t.after(() => http.close().closeAllConnections())
  const errors = []
  const settings = { url: `http://127.0.0.1:${http.address().port}`, token: TOKEN, outbox: folder(t) }
  const onError = (error) => errors.push(error.message)
  const memory = new TeamMemory({ ...settings, onError, recallTimeoutMs: 60_000, endTimeoutMs: 60_000, ...options })
  return { memory, server, errors, settings, http }
}

function files(outbox) {
  return readdirSync(outbox, { recursive: true }).filter((name) => name.includes('.'))
}

test('entries are read back exactly', async (t) => {
  const { memory } = await open(t)
  const metadata = { ...BY, sharedMemoryValueEncoding: 'json' }
  await memory.setWithExpiry('a', 'old', 3)
  const first = await memory.get('a')
  assert.equal(first.expiresAtTurn, 3)
  assert.ok(first.createdAt instanceof Date)
  await memory.set('__proto__', '')
  await memory.set('a', '[1]', metadata)
  const entry = await memory.get('a')
  assert.deepEqual(entry, { key: 'a', value: '[1]', metadata, createdAt: first.createdAt })
  assert.equal(entry.createdAt, first.createdAt)
  assert.notEqual(entry.metadata, metadata)
  assert.deepEqual((await memory.list()).map(({ key }) => key), ['a', '__proto__'])
  await memory.delete('a')
  await memory.delete('a')
  assert.equal(await memory.get('a'), null)
  await memory.clear()
  assert.deepEqual(await memory.list(), [])
  await memory.end()
})

test('one of two racing compareAndSet calls wins', async (t) => {
  const { memory, server } = await open(t)
  const race = ['x', 'y'].map((value) => memory.compareAndSet('k', null, value, BY))
  assert.deepEqual(await Promise.all(race), [true, false])
  assert.equal(await memory.compareAndSet('k', 'y', 'z', BY), false)
  assert.equal(await memory.compareAndSet('k', 'x', 'z', BY), true)
  await memory.end()
  assert.deepEqual(server.findings, ['analyst: x', 'analyst: z'])
})

test("the framework's state, scratch data and failures are never captured", async (t) => {
  const { memory, server, settings } = await open(t)
  await memory.set('__oma_checkpoint__/latest', 'state', BY)
  await memory.compareAndSet('__oma_approval__/1', null, 'pending', BY)
  await memory.setWithExpiry('analyst/note', 'scratch', 2, BY)
  await memory.set('analyst/delegation:a:1', 'error', { ...BY, delegatedTo: 'a', success: 'false' })
  await memory.set('analyst/delegation:a:2', 'done', { ...BY, delegatedTo: 'a', success: 'true' })
  assert.equal(await memory.end(), true)
  assert.deepEqual(server.findings, ['a: done'])
  assert.equal((await memory.list()).length, 5)
  assert.deepEqual(files(settings.outbox), [])
})

test('the final answer is captured, from one agent too, unless the run failed', async (t) => {
  const { memory, server } = await open(t)
  const result = (success, agent, output) => ({
    success,
    agentResults: new Map([[agent, { success: true, output }], ['b', { success: false, output: '!' }]]),
  })
  await memory.end(result(false, 'coordinator', 'A plan.'))
  await memory.end(result(true, 'analyst', 'Yes.'), 'Ship it?')
  assert.deepEqual(server.findings, ['analyst: Task: Ship it?\nResult: Yes.'])
})

test('a server that hangs holds up nothing for long', async (t) => {
  const { memory, server, errors } = await open(t, { recallTimeoutMs: 50, endTimeoutMs: 3_600_000 })
  server.fault = 'hang'
  await memory.set('k', 'v', BY)
  const context = { prompt: 'Plan.' }
  assert.equal(await memory.beforeRun(context), context)
  assert.equal(await memory.end(), false)
  assert.match(errors.join('\n'), /without memory.*1 finding\(s\) wait in/s)
})

test('findings outlast an outage, in order, and the log holds no token', async (t) => {
  const { memory, server, errors, http } = await open(t, { endTimeoutMs: 3_600_000 })
  server.fault = [401, { error: `Bad ${TOKEN}` }]
  for (const value of ['one', 'two', 'one', 'one']) await memory.set('k', value, BY)
  assert.equal(await memory.end(), false)
  server.fault = null
  while (server.findings.length < 3) await once(http, 'captured')
  await memory.end()
  assert.deepEqual(server.findings, ['analyst: one', 'analyst: two', 'analyst: one'])
  assert.match(errors[0], /HTTP 401/)
  assert.doesNotMatch(errors.join(), /SSS/)
})

test("a dead process's findings are sent by the next, and only for its user", async (t) => {
  const { server, settings } = await open(t)
  const script = `const { TeamMemory } = await import(${JSON.stringify(MODULE)})
    new TeamMemory(${JSON.stringify(settings)}).capture('analyst', 'Left behind.')
    process.exit(3)`
  assert.equal(spawnSync(process.execPath, ['--input-type=module', '-e', script]).status, 3)
  await new TeamMemory({ ...settings, token: TOKEN.replace('_a', '_b') }).end()
  assert.deepEqual(server.findings, [])
  await new TeamMemory({ ...settings, token: TOKEN.replace('S', 'T') }).end()
  assert.deepEqual(server.findings, ['analyst: Left behind.'])
})

test('processes that share an outbox send each finding once, in order', async (t) => {
  const { memory, server, settings } = await open(t)
  const values = ['one', 'two', 'three']
  server.fault = [503, {}]
  for (const value of values) await memory.set('k', value, BY)
  assert.equal(await memory.end(), false)
  server.fault = null
  const script = `const { TeamMemory } = await import(${JSON.stringify(MODULE)})
    const memory = new TeamMemory({ ...${JSON.stringify(settings)}, recallTimeoutMs: 60_000 })
    console.log('started')
    process.exitCode = (await memory.end()) ? 0 : 1`
  const children = [1, 2, 3].map(() => spawn(process.execPath, ['--input-type=module', '-e', script]))
  const exits = Promise.all(children.map((child) => once(child, 'exit')))
  server.gate = Promise.all(children.map((child) => once(child.stdout, 'data')))
  assert.deepEqual((await exits).map(([code]) => code), [0, 0, 0])
  assert.deepEqual(server.findings, values.map((value) => `analyst: ${value}`))
})

test('a finding and its name are synced to the disk before set returns', async (t) => {
  const { memory } = await open(t)
  const synced = []
  const spy = t.mock.method(fs, 'fsyncSync', (descriptor) => synced.push(fs.fstatSync(descriptor).isFile()))
  syncBuiltinESMExports()
  await memory.set('k', 'v', BY)
  spy.mock.restore()
  syncBuiltinESMExports()
  assert.deepEqual(synced, [true, false, false]) // the file, its new folder, and that folder's parent
  await memory.end()
})

test('a damaged file is set aside, and a folder that cannot be used loses nothing', async (t) => {
  const { memory, server, settings } = await open(t)
  await memory.set('k', 'one', BY)
  await memory.end()
  const [account] = readdirSync(settings.outbox)
  writeFileSync(join(settings.outbox, account, 'torn.json'), '{"agent":')
  await memory.set('k', 'two', BY)
  assert.equal(await memory.end(), false)
  const errors = []
  const outbox = join(settings.outbox, account, 'torn.json.refused')
  const blocked = new TeamMemory({ ...settings, outbox, onError: (error) => errors.push(error) })
  await blocked.set('k', 'three', BY)
  assert.equal(await blocked.end(), true)
  assert.deepEqual(server.findings, ['analyst: one', 'analyst: two', 'analyst: three'])
  assert.equal(errors.length, 1)
})

test('a dropped finding is reported and set aside', async (t) => {
  const { memory, server, errors, settings } = await open(t)
  server.fault = [200, { l0_recorded: 0 }]
  await memory.set('k', 'v', BY)
  assert.equal(await memory.end(), false)
  assert.match(errors.join(), /dropped the finding/)
  assert.match(files(settings.outbox).join(), /^[^,]+\.refused$/)
})

test('a secret stays in the map, and reaches neither the disk nor the server', async (t) => {
  const { memory, server, settings } = await open(t)
  const said = `Deploy with sk-${'Zx9'.repeat(12)} \ud83c`
  await memory.set('k', said, BY)
  const [file] = files(settings.outbox)
  assert.doesNotMatch(readFileSync(join(settings.outbox, file), 'utf8'), /Zx9/)
  await memory.beforeRun({ prompt: said })
  await memory.end()
  assert.equal((await memory.get('k')).value, said)
  assert.deepEqual(server.findings, ['analyst: Deploy with [REDACTED] \ufffd'])
  assert.doesNotMatch(JSON.stringify(server.bodies), /Zx9/)
})

test('a wrong setting is named, and a URL is never repeated', () => {
  for (const url of ['127.0.0.1:1', 'http://secret@127.0.0.1:1', 'ftp://127.0.0.1']) {
    assert.throws(() => new TeamMemory({ url }), /^TypeError: url is http\(s\)(?!.*secret)/)
  }
  assert.throws(() => new TeamMemory({ apiKey: 'k' }), /Unknown option "apiKey"/)
  assert.throws(() => new TeamMemory({ token: 'tdam', namespace: 'a' }), /need a memwell server/)
  assert.throws(() => new TeamMemory({ token: 'tdam', shared: ['a'] }), /need a memwell server/)
  assert.throws(() => new TeamMemory({ shared: 'handbook' }), /shared is an array/)
  assert.throws(() => new TeamMemory({ metadata: 'web' }), /metadata is an object/)
  assert.throws(() => new TeamMemory({ endTimeoutMs: 0 }), /endTimeoutMs/)
})
