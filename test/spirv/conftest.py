import pytest

from support.vulkan import use_vulkan


@pytest.fixture
def vulkan(monkeypatch):
    use_vulkan(monkeypatch)
