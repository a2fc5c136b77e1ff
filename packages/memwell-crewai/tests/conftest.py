import os
import tempfile

# CrewAI sends telemetry, and keeps its settings and task outputs under the home folder.
_folder = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = os.environ["CREWAI_STORAGE_DIR"] = _folder.name
os.environ["CREWAI_DISABLE_TELEMETRY"] = os.environ["OTEL_SDK_DISABLED"] = "true"
os.environ["CREWAI_TESTING"], os.environ["CREWAI_TRACING_ENABLED"] = "true", "false"
os.environ["OPENAI_BASE_URL"] = os.environ["CREWAI_PLUS_URL"] = "http://127.0.0.1:9/v1"
