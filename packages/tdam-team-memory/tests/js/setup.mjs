import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

export const MODULE = pathToFileURL(join(process.env.MODULE, 'index.js')).href
export const { TeamMemory } = await import(MODULE)

export function folder(test) {
  const path = mkdtempSync(join(tmpdir(), 'team-memory-'))
  test.after(() => rmSync(path, { recursive: true }))
  return path
}
