// A team whose token may read `handbook`, against the memwell server at TDAM_GATEWAY_URL.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { serveModel } from './model.mjs'
import { open, runTeam } from './setup.mjs'

const GOAL = 'Say how long refunds take.'

test("a shared memory reaches an agent's prompt only on request", async (t) => {
  const prompts = []
  await serveModel({ result: (prompt) => prompts.push(prompt) && 'Done.' })
  for (const shared of [undefined, ['handbook']]) await runTeam(open(t, { shared }), 'clerk', GOAL, { mode: 'single' })
  assert.doesNotMatch(prompts[0], /nine days/)
  assert.match(prompts[1], /handbook.*Refunds take nine days\./s)
})

test('one that the token does not name is refused, with the fix', async (t) => {
  const errors = []
  assert.equal(await open(t, { shared: ['bob'], onError: (error) => errors.push(error.message) }).recall(GOAL), '')
  assert.match(errors.join(), /HTTP 403.*--shared/)
})
