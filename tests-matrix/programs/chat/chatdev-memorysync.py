from pathlib import Path

from runtime.sdk import run_workflow

WORKFLOW = """
version: 0.4.0
graph:
  id: assistant
  start: [writer]
  end: [writer]
  edges: []
  memory:
    - {name: facts, type: memorysync, config: {user_id: "${CUSTOMER}", recall_timeout: 60}}
  nodes:
    - id: writer
      type: agent
      config:
        provider: openai
        name: gpt-4o
        base_url: ${BASE_URL}
        api_key: ${API_KEY}
        memories: [{name: facts}]
"""


def say(user, text):
    Path("assistant.yaml").write_text(WORKFLOW, encoding="utf-8")
    run_workflow("assistant.yaml", task_prompt=text, variables={"CUSTOMER": user})
