import os

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"  # it is on by default, and uploads to OpenAI
os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
