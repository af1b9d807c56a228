"""Takes the README's picture of the dashboard, from the made-up cluster. Run it through hack/demo-picture."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from playwright.sync_api import expect, sync_playwright

from hack.demo_cluster import snapshot

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "dashboard.png"
_FILE, _GANG = "gpu-cluster.json", "language/finetune-70b"


def take(url: str, program: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1440, "height": 800}, locale="en-GB", timezone_id="UTC")
        page.goto(f"{url}#gang={_GANG}")
        expect(page.locator("#details .suggestions li").first).to_be_visible(timeout=60_000)
        expect(page.locator("#details .spinner")).to_have_count(0, timeout=60_000)
        # The line and the side grow with the window, so the former is kept as it is while the window grows.
        page.locator("#line").evaluate("line => line.style.height = line.offsetHeight + 'px'")
        page.set_viewport_size({"width": 1440, "height": page.evaluate("document.documentElement.scrollHeight")})
        page.screenshot(path=PICTURE)


@click.command()
def main() -> None:
    """Renew docs/images/dashboard.png."""
    if not (program := shutil.which(wanted := os.environ.get("CHROMIUM") or "chromium")):
        raise click.ClickException(f"{wanted} was not found. Install Chromium, or name it or Chrome in CHROMIUM.")
    command = [sys.executable, "-m", "gangsched", "dashboard", "--port=0", f"--snapshot={_FILE}"]
    with TemporaryDirectory() as folder:
        Path(folder, _FILE).write_text(snapshot())
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as dashboard:
            try:
                if not (url := dashboard.stdout and dashboard.stdout.readline().strip()):
                    raise click.ClickException("The dashboard did not start.")
                take(url, program)
            finally:
                dashboard.terminate()
    click.echo(PICTURE)


if __name__ == "__main__":
    main(prog_name="hack/demo-picture")
