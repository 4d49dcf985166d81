import pytest

from provenloop.core.memory import embedding
from provenloop.core.memory.store import Memory


@pytest.fixture
def memory(tmp_path):
    memory = Memory(tmp_path / ".autoresearch-vkf")
    yield memory
    memory.close()


@pytest.fixture
def bundle(memory):
    return memory.root / "memory"


@pytest.fixture
def embeddings(monkeypatch):
    """The real model, downloaded if need be."""
    monkeypatch.delenv("PROVENLOOP_OFFLINE", raising=False)
    if why := embedding.unavailable():
        pytest.skip(why)
