export interface Options {
  /** By default `TDAM_GATEWAY_URL`, else `http://127.0.0.1:8420`. */
  url?: string
  /** A memwell token or TDAM's shared secret. By default `TDAI_GATEWAY_API_KEY`. */
  token?: string
  /** The folder where findings wait for the server. By default `~/.tdam-team-memory`. */
  outbox?: string
  /** A part of the team's memory, such as a project. It needs a memwell server, as the next two do. */
  namespace?: string
  /** Other users, such as a handbook, whose memory is also recalled. The token must name them. */
  shared?: readonly string[]
  /** Goes on every finding. */
  metadata?: Readonly<Record<string, unknown>>
  /** After this long, a prompt goes on without memory. By default 1,200. */
  recallTimeoutMs?: number
  /** How long `end` waits for a server that is up. By default 10,000. */
  endTimeoutMs?: number
  /** Told of each failure that is not thrown. By default `console.warn`. */
  onError?: (error: Error) => void
}

export interface MemoryEntry {
  readonly key: string
  readonly value: string
  readonly metadata?: Readonly<Record<string, unknown>>
  readonly createdAt: Date
  readonly expiresAtTurn?: number
}

/** The parts of what `runTeam` and `runTasks` return that `end` reads. */
export interface TeamResult {
  readonly success: boolean
  readonly goal?: string
  readonly planOnly?: boolean
  readonly agentResults: ReadonlyMap<
    string,
    { readonly success: boolean; readonly output: string; readonly messages?: readonly unknown[] }
  >
}

type Metadata = Record<string, unknown>

/** A `MemoryStore` whose agents' results outlive the run. */
export class TeamMemory {
  constructor(options?: Options)
  get(key: string): Promise<MemoryEntry | null>
  set(key: string, value: string, metadata?: Metadata): Promise<void>
  setWithExpiry(key: string, value: string, expiresAtTurn: number, metadata?: Metadata): Promise<void>
  compareAndSet(key: string, expected: string | null, value: string, metadata?: Metadata): Promise<boolean>
  list(): Promise<MemoryEntry[]>
  delete(key: string): Promise<void>
  clear(): Promise<void>
  /** An agent's `beforeRun` hook, which puts what is recalled before the prompt. */
  readonly beforeRun: <Context extends { readonly prompt: string }>(context: Context) => Promise<Context>
  /** A prompt block of what bears on the query, or `''`. */
  recall(query: string): Promise<string>
  /** Keep text as an agent's finding. */
  capture(agent: string, text: string, task?: string): void
  /** Capture the final answer, wait until all is recallable, and say whether it is. */
  end(result?: TeamResult, goal?: string): Promise<boolean>
}
