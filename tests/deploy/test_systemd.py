import re

from shipping import TOP, need, run


def test_the_unit_is_hardened():
    need("systemd-analyze")
    scored = run("systemd-analyze", "security", "--offline=true", TOP / "systemd" / "peerd.service")
    assert not scored.stderr
    assert float(re.search(r"exposure level for peerd.service: ([\d.]+)", scored.stdout)[1]) <= 1.5
