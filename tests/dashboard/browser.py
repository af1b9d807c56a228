"""Headless Chromium. A test that uses it fails on any error in the page, and on any request beyond its origin."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect
from yarl import URL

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
async def chromium():
    wanted = os.environ.get("CHROMIUM") or "chromium"
    if not (program := shutil.which(wanted)):
        cure = "Install Chromium (on Debian: apt install chromium), or name it or Chrome in CHROMIUM."
        pytest.fail(f"{wanted} was not found. {cure}", pytrace=False)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def page_in(browser, url, *, width=1366, loads=1, refusals=(), **options):
    """`loads` is how often the test loads the page, and `refusals` are the HTTP errors that it brings about."""
    requests, errors = [], []
    page = await browser.new_page(viewport={"width": width, "height": 768}, **options)
    page.on("request", lambda request: requests.append(URL(request.url)))
    page.on("pageerror", lambda error: errors.append(error.stack))
    # A breach of the page's security policy shows only here.
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    try:
        await page.goto(url)
        yield page
    finally:
        await page.close()
        expected = ("net::ERR_", *(f"a status of {status}" for status in refusals))
        assert [each for each in errors if not any(text in each for text in expected)] == []
    assert [each.path for each in requests].count("/") == loads, "the page was loaded again"
    assert {each.origin() for each in requests} == {URL(url).origin()}


@asynccontextmanager
async def page_at(url, **options):
    async with chromium() as browser, page_in(browser, url, **options) as page:
        yield page


def row(page, name):
    return page.locator("#gangs tr", has=page.get_by_role("link", name=name, exact=True))
