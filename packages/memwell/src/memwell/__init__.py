"""The memwell engine. Programs reach it through `integrations_common.Memory`."""
