"""Deciding which new records are turns, since CAMEL also writes words of its own as records."""

from camel.memories import MemoryRecord
from camel.types import OpenAIBackendRole

from integrations_common import Turn
from synap_camel_ai import records as meaning
from synap_camel_ai.history import History


class Stamper:
    """Follows the order of writes, which tells CAMEL's words from real ones that look the same."""

    def __init__(self, history: History) -> None:
        self.answering = False
        """The model was just given a prompt, so the next assistant record is its answer."""
        self.after_summary = False
        """The last record that was stamped is the summarizer's summary."""
        self._history = history

    def stamped(self, record: MemoryRecord, asked: Turn | None) -> MemoryRecord:
        """Return a copy that carries its turn's id. `asked` is the turn that is being answered."""
        stamp = {**record.extra_info, meaning.STAMP: self._turn_id(record, asked)}
        return record.model_copy(update={"extra_info": stamp})

    def _turn_id(self, record: MemoryRecord, asked: Turn | None) -> str:
        """Return `""` for a record that holds no turn."""
        after_summary = self.after_summary
        self.after_summary = meaning.is_summary(record, self.answering)
        if self.after_summary:
            return ""
        if record.role_at_backend == OpenAIBackendRole.USER:
            if after_summary and meaning.is_rewritten(record):
                return (asked.id or "") if asked and asked.text in record.message.content else ""
            last = self._history.items[-1:]
            if meaning.is_prompted(record, bool(last) and last[0].role != "assistant"):
                return ""
        elif record.role_at_backend != OpenAIBackendRole.ASSISTANT:
            return ""
        return str(record.uuid)
