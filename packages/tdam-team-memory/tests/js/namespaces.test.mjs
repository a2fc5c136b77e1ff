// Two projects of one team, against the empty memwell server at TDAM_GATEWAY_URL.

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { serveModel } from './model.mjs'
import { open, runTeam } from './setup.mjs'

test("one project's findings do not reach another", async (t) => {
  await serveModel({ result: () => 'We use Postgres for the billing service.' })
  const ledger = open(t, { namespace: 'ledger', metadata: { ticket: 7, password: 'swordfish' } })
  await runTeam(ledger, 'analyst', 'Choose a database.', { mode: 'single' })
  assert.match(await ledger.recall('billing service'), /Postgres/)
  assert.equal(await open(t, { namespace: 'shop' }).recall('billing service'), '')
})
