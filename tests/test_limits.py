"""Memory is what is left under every cap, and not only what the machine has free."""

import sys

import psutil
import pytest

from tracewire import limits

MB = 10**6
GROUPS = {
    "0::/job/step": ("", "memory.max", "memory.current", "", "max"),
    "4:memory:/job/step": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_", 2**63),
}


@pytest.mark.parametrize("line", GROUPS)
def test_the_cap_of_a_control_group_above_counts(line, tmp_path, monkeypatch):
    root, limit, usage, prefix, unlimited = GROUPS[line]
    for group, most in (("job", 100 * MB), ("job/step", unlimited)):
        (folder := tmp_path / root / group).mkdir(parents=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / usage).write_text(f"{90 * MB}\n")
        (folder / "memory.stat").write_text(f"anon 5\n{prefix}active_file {MB}\n{prefix}inactive_file {20 * MB}\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(limits, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "GROUPS", tmp_path)
    monkeypatch.setattr(limits, "_caps", limits._caps.__wrapped__)
    assert limits.available_bytes() == 31 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_a_limit_on_the_address_space_counts():
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 500 * MB, before[1]))
    try:
        left = limits.available_bytes()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert 0 < left <= 510 * MB
