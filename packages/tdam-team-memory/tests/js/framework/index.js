// Stands in for open-multi-agent 1.16.1 in the calls that these tests make. It has to pass the
// same tests as the real framework, which OPEN_MULTI_AGENT names.

export const defineTool = (tool) => tool

export class OpenMultiAgent {
  createTeam(name, config) {
    return config
  }

  async runTeam({ agents, sharedMemoryStore }, goal, { mode, planOnly, coordinator } = {}) {
    if (mode === 'single') {
      const result = await run(agents[0], goal)
      return { success: true, goal, agentResults: new Map([[agents[0].name, result]]) }
    }
    const lead = { systemPrompt: coordinator?.instructions }
    const plan = await run(lead, `Decompose the following goal into tasks.\n${goal}`)
    const agentResults = new Map([['coordinator', plan]])
    if (planOnly) return { success: true, goal, planOnly, agentResults }
    const done = []
    for (const { title, description, assignee } of JSON.parse(plan.output)) {
      const agent = agents.find(({ name }) => name === assignee)
      const result = await run(agent, `# Task: ${title}\n\n${description}`)
      const key = `${assignee}/task:${crypto.randomUUID()}:result`
      await sharedMemoryStore.set(key, result.output, { agent: assignee })
      agentResults.set(assignee, result)
      done.push(result.output)
    }
    const answer = await run(lead, `## Original Goal\n${goal}\n\n## Task Results\n${done.join('\n')}`)
    // The coordinator's two runs are reported as one.
    agentResults.set('coordinator', {
      success: true,
      output: `${plan.output}\n\n---\n\n${answer.output}`,
      messages: [...plan.messages, ...answer.messages],
    })
    return { success: true, goal, agentResults }
  }
}

async function run(agent, task) {
  const { prompt } = (await agent.beforeRun?.({ prompt: task, messages: [], agent })) ?? { prompt: task }
  const messages = [{ role: 'user', content: [{ type: 'text', text: prompt }] }]
  for (;;) {
    const body = JSON.stringify({ system: agent.systemPrompt, messages, tools: agent.customTools })
    const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST', body })
    const { content } = await response.json()
    messages.push({ role: 'assistant', content })
    const [{ type, text, id, name, input }] = content
    if (type === 'text') return { success: true, output: text, messages: messages.slice(1) }
    const { data } = await agent.customTools.find((tool) => tool.name === name).execute(input)
    messages.push({ role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: data }] })
  }
}
