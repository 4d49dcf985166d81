"""Real Chromium, driven through chromedriver's HTTP interface."""

import os
import re
import shutil
import subprocess

import httpx
import pytest

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1400,1000"]


class Browser:
    def __init__(self, client, session):
        self._client, self._session = client, session

    def send(self, command, **body):
        answer = self._client.post(f"/session/{self._session}/{command}", json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()["value"]

    def open(self, path, scheme="light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params={"features": features})
        self.send("url", url="about:blank")
        self.send("url", url=f"file://{path}")

    def value(self, expression, *arguments):
        return self.send("execute/sync", script=f"return {expression}", args=list(arguments))

    def text(self, selector):
        return self.value("document.querySelector(arguments[0]).innerText", selector)

    def count(self, selector):
        return self.value("document.querySelectorAll(arguments[0]).length", selector)

    def type(self, selector, text):
        self.send(f"element/{self._element(selector)}/value", text=text)

    def click(self, selector):
        self.send(f"element/{self._element(selector)}/click")

    def click_at(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self.send("actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def errors(self):
        """Failed scripts, and anything that a page tried to load."""
        return [entry["message"] for entry in self.send("se/log", type="browser") if entry["level"] == "SEVERE"]

    def _element(self, selector):
        return next(iter(self.send("element", using="css selector", value=selector).values()))


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("The pages are tested in Chromium: install chromium and chromium-driver.")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    wanted = {"goog:chromeOptions": {"binary": program, "args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            port = next(
                found[1] for line in process.stdout if (found := re.search(r"successfully on port (\d+)", line))
            )
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False) as client:
                started = client.post("/session", json={"capabilities": {"alwaysMatch": wanted}}).json()["value"]
                assert "sessionId" in started, started
                yield Browser(client, started["sessionId"])
                client.delete(f"/session/{started['sessionId']}")
        finally:
            process.terminate()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.errors() == []
