import pytest

from support.vulkan import IS_REQUIRED, VALIDATION, why_no_device


@pytest.fixture
def vulkan(monkeypatch):
    """A device, under the validation layer."""
    if reason := why_no_device():
        (pytest.fail if IS_REQUIRED else pytest.skip)(reason)
    for name, value in VALIDATION.items():
        monkeypatch.setenv(name, value)
