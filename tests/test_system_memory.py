import psutil
import pytest

from formulations.system_memory import get_memory_limit_bytes


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/\n", {"memory.max": "2000000"}, 2_000_000),
        ("0::/slurm/job7\n", {"slurm/job7/memory.max": "max", "slurm/memory.max": "3000000\n"}, 3_000_000),
        ("3:cpu:/a\n4:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": "4000000"}, 4_000_000),
        ("4:memory:/\n", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
        ("", {}, None),
    ],
)
def test_a_control_groups_limit_counts(tmp_path, groups, files, limit):
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert get_memory_limit_bytes(tmp_path) == (limit or psutil.virtual_memory().total)
