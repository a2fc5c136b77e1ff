"""Spans, through the real OpenTelemetry SDK. Its provider is global, so each test is a process."""

import json
import re
from pathlib import Path

from engine_helpers import run

SET_UP = """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
provider, spans = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
"""
REPORT = "print(json.dumps([json.loads(span.to_json()) for span in spans.get_finished_spans()]))"


def test_recalls_and_writes_are_spans_with_no_text(sqlite_url):
    code = """
import asyncio
memory = Memory("alice", url, tenant_id="acme", namespace="shop", recall_timeout=60)
with trace.get_tracer("host").start_as_current_span("request"):
    memory.record([Turn("user", "I keep Zquilbert bees.", "t1", metadata={"a": "Zquilbert"})], "c1")
    memory.remember("My ferret is Zquilbert.")
    memory.flush()
    print(json.dumps([[hit.id, hit.score] for hit in asyncio.run(memory.arecall("Zquilbert"))]))
    memory.context("Zquilbert")

def down(*_):
    raise BackendUnavailable("Zquilbert")

from memwell.models.loader import ModelLoader
ModelLoader.for_recall = lambda *_: None
assert memory.recall("Zquilbert")
memory.backend.recollect = memory.backend.record = down
assert memory.context("Zquilbert") == ""
memory.record([Turn("user", "Zquilbert again")])
"""
    printed = run(SET_UP + code + REPORT, sqlite_url).stdout
    assert "Zquilbert" not in printed
    hits, spans = map(json.loads, printed.splitlines())
    record, remember, recall, context, request, *degraded = spans
    healthy = [record, remember, recall, context]
    assert [span["name"] for span in healthy] == [
        f"memwell.{name}" for name in ("record", "remember", "recall", "context")
    ]
    assert {span["parent_id"] for span in healthy} == {request["context"]["span_id"]}
    assert {span["attributes"]["memwell.degraded"] for span in healthy} == {False}
    assert record["attributes"]["memwell.turn_ids"] == ["t1"]
    found = recall["attributes"]
    assert [found["memwell.hit_ids"], found["memwell.hit_scores"]] == [
        list(column) for column in zip(*hits, strict=True)
    ]
    assert (found["memwell.user_id"], found["memwell.namespace"]) == ("alice", "shop")
    reasons = [span["attributes"]["memwell.degraded_reason"] for span in degraded]
    assert reasons == ["keyword only", "failed", "queued"]
    assert degraded[1]["status"] == {"status_code": "ERROR"}


def test_nothing_is_imported_until_the_manuals_example_sets_it_up(sqlite_url):
    page = (Path(__file__).parents[3] / "docs" / "tracing.md").read_text("utf-8")
    untraced = """
memory = Memory("alice", url)
memory.record([Turn("user", "I keep bees.")])
memory.context("bees")
assert not [name for name in sys.modules if name.startswith("opentelemetry")]
"""
    printed = run(untraced + re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], sqlite_url)
    assert json.loads(printed.stdout)["name"] == "memwell.context"
