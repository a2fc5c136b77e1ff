// Stands in for open-multi-agent: it calls the hook and the store as the framework's source does.

export class OpenMultiAgent {
  createTeam(name, config) {
    return config
  }

  /** An agent's `model` here may be a function from its prompt to its answer. */
  async runTeam({ agents, sharedMemoryStore }, goal) {
    const agentResults = new Map()
    for (const [id, agent] of agents.entries()) {
      const { prompt } = await agent.beforeRun({ prompt: goal, messages: [], agent })
      const output = typeof agent.model === 'function' ? agent.model(prompt) : 'Postgres is fastest.'
      await sharedMemoryStore.set(`${agent.name}/task:${id}:result`, output, { agent: agent.name })
      agentResults.set(agent.name, { success: true, output })
    }
    agentResults.set('coordinator', { success: true, output: 'We chose Postgres.' })
    return { success: true, agentResults }
  }
}
