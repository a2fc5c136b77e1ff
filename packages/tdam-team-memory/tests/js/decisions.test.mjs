// A team that changes its mind, against the empty gateway at TDAM_GATEWAY_URL.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { serveModel } from './model.mjs'
import { open, runTeam } from './setup.mjs'

const GOAL = 'Choose a database.'

test('a run that only plans leaves nothing', async (t) => {
  await serveModel({ agent: 'analyst', task: GOAL })
  const memory = open(t)
  await runTeam(memory, 'analyst', GOAL, { planOnly: true })
  assert.equal(await memory.recall(GOAL), '')
})

test('returning to a decision makes it the latest again', async (t) => {
  const memory = open(t)
  for (const name of ['Postgres', 'MySQL', 'Postgres', 'Postgres']) {
    await serveModel({ result: () => `We use ${name} for the billing service.` })
    await runTeam(memory, 'analyst', GOAL, { mode: 'single' })
  }
  const block = await memory.recall('Which database does the billing service use?')
  assert.equal(block.match(/Postgres|MySQL/g).at(/newest first/.test(block) ? 0 : -1), 'Postgres')
})
