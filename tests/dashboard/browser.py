"""Headless Chromium. A test that uses it fails on any error in the page, and on any request beyond its origin."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.cluster.waiting import PATIENCE

_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)

expect.set_options(timeout=PATIENCE * 1000)


@asynccontextmanager
async def page_at(url):
    wanted = os.environ.get("CHROMIUM") or "chromium"
    if not (program := shutil.which(wanted)):
        cure = "Install Chromium (on Debian: apt install chromium), or name it or Chrome in CHROMIUM."
        pytest.fail(f"{wanted} was not found. {cure}", pytrace=False)
    requests, errors = [], []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=_QUIET)
        page = await browser.new_page(viewport={"width": 1366, "height": 768})
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack))
        # A breach of the page's security policy shows only here.
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        await page.goto(url)
        yield page
        await browser.close()
    assert requests.count(url) == 1, "the page was loaded again"
    assert [each for each in requests if not each.startswith(url)] == []
    assert [each for each in errors if "net::ERR_" not in each] == []
