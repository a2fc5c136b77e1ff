import os

os.environ["AGENT_FRAMEWORK_USER_AGENT_DISABLED"] = "true"
os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
