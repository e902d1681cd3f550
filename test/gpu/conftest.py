import pytest

from support.vulkan import use_vulkan


@pytest.fixture(params=["spirv", "rocm"])
def target(request, monkeypatch):
    if request.param == "spirv":
        use_vulkan(monkeypatch)
    return request.param
