"""Logs go to standard error: readable on a terminal, and JSON lines elsewhere. So do the logs of libraries."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure_logs() -> None:
    common: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    render: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    output: list[Processor] = [structlog.processors.format_exc_info, render]
    structlog.configure(
        processors=[*common, *output],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*common, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *output],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    # kopf warns of each dialect that is not installed, and logs each retry of a watch that we report once.
    logging.getLogger("kopf").setLevel(logging.ERROR)
    for name in ("kopf._cogs", "kopf._core.reactor", "kubernetes_asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
