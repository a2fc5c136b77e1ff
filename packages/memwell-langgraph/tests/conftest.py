import os

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
os.environ["LANGSMITH_ENDPOINT"] = "http://127.0.0.1:9"
