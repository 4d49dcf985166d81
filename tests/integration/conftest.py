import os
import shutil

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch home, and a PATH with none of the user's agents on it."""
    home, programs = tmp_path / "home", tmp_path / "bin"
    home.mkdir()
    programs.mkdir()
    for name in ("git", "sh", "cat", "env"):
        os.symlink(shutil.which(name), programs / name)
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(programs))
    return home


@pytest.fixture
def put_on_path(tmp_path):
    def put(name, script="echo 1.2.3"):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return put
