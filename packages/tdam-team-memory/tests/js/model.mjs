// A model on loopback that speaks Anthropic's Messages API, for the framework's own client.

import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

/**
 * The coordinator gives `task` to `agent`, and ends with `answer(system)`. The agent calls its first
 * tool if it has one, and reports `result(prompt, toolResult)`.
 */
export async function serveModel({ agent, task, result, answer }) {
  function reply({ system = '', messages, tools }) {
    const [prompt, last] = [messages[0].content[0].text, messages.at(-1).content[0]]
    if (prompt.startsWith('Decompose the following goal')) {
      return { type: 'text', text: JSON.stringify([{ title: 'Work', description: task, assignee: agent }]) }
    }
    if (prompt.startsWith('## Original Goal')) return { type: 'text', text: answer(system) }
    if (tools?.length && last.type !== 'tool_result') {
      return { type: 'tool_use', id: 'call-1', name: tools[0].name, input: {} }
    }
    return { type: 'text', text: result(prompt, last.content) }
  }
  const server = createServer(async (request, response) => {
    const part = reply(await json(request))
    const stop_reason = part.type === 'text' ? 'end_turn' : 'tool_use'
    const usage = { input_tokens: 1, output_tokens: 1 }
    response.writeHead(200, { 'Content-Type': 'application/json', Connection: 'close' })
    response.end(JSON.stringify({ id: 'm', type: 'message', role: 'assistant', content: [part], stop_reason, usage }))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  process.env.ANTHROPIC_BASE_URL = `http://127.0.0.1:${server.address().port}`
  process.env.ANTHROPIC_API_KEY = 'none'
}
