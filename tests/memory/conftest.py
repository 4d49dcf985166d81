import pytest

from provenloop.core.memory.store import Memory


@pytest.fixture
def memory(tmp_path):
    memory = Memory(tmp_path / ".autoresearch-vkf")
    yield memory
    memory.close()


@pytest.fixture
def bundle(memory):
    return memory.root / "memory"
