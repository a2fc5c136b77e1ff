import assert from 'node:assert/strict'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

export const MODULE = pathToFileURL(join(process.env.MODULE, 'index.js')).href
export const { TeamMemory } = await import(MODULE)
// The real framework, if the tester names its built package, and else a stand-in for it.
export const { OpenMultiAgent } = await import(process.env.FRAMEWORK)

export function folder(test) {
  const path = mkdtempSync(join(tmpdir(), 'team-memory-'))
  test.after(() => rmSync(path, { recursive: true }))
  return path
}

/** A store on the gateway at TDAM_GATEWAY_URL, for which any failure fails the test. */
export function open(test, options) {
  const errors = []
  test.after(() => assert.deepEqual(errors, []))
  const timeouts = { recallTimeoutMs: 60_000, endTimeoutMs: 60_000 }
  return new TeamMemory({ outbox: folder(test), ...timeouts, onError: (error) => errors.push(error), ...options })
}

/** Run a team of one agent to its end. */
export async function runTeam(memory, name, goal, options) {
  const orchestrator = new OpenMultiAgent()
  const agents = [{ name, model: 'claude-opus-4-6', beforeRun: memory.beforeRun }]
  const team = orchestrator.createTeam('billing', { name: 'billing', agents, sharedMemoryStore: memory })
  const result = await orchestrator.runTeam(team, goal, options)
  assert.equal(result.success, true)
  assert.equal(await memory.end(result), true)
  return result
}
