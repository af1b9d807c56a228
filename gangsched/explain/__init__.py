"""Answers `status`, `queues`, `explain` and `plan` from a dry run of the engine on an observed cluster."""
