import os

os.environ["OTEL_SDK_DISABLED"] = "true"
os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9/v1"
