// The model for the README's example. It keeps a decision that both of its prompts recall.

import { serveModel } from './model.mjs'

let recalled = false
await serveModel({
  agent: 'analyst',
  task: 'Choose a database for the billing service.',
  result(prompt, measured) {
    recalled = prompt.includes('We chose Postgres')
    return measured
  },
  answer: (system) => `We ${recalled && system.includes('We chose Postgres') ? 'keep' : 'chose'} Postgres.`,
})
