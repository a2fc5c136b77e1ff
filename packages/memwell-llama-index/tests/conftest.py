import os

os.environ["OPENAI_API_BASE"] = "http://127.0.0.1:9/v1"  # LlamaIndex falls back on OpenAI
