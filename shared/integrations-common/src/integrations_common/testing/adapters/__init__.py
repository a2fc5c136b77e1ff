"""The conformance suite that every framework package runs through its real framework."""

from integrations_common.testing.adapters.chats import ChatConformance
from integrations_common.testing.adapters.conformance import AdapterConformance
from integrations_common.testing.adapters.driver import IMAGE, WEATHER, Driver, Outcome, Step

__all__ = ["IMAGE", "WEATHER", "AdapterConformance", "ChatConformance", "Driver", "Outcome", "Step"]
