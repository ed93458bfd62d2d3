import csv
from decimal import Decimal

import pytest


@pytest.mark.slow
def test_usage_prints_what_a_real_run_held(cli, server, tmp_path):
    job = {"command": "sleep 1", "resources": {"cpus": 0.5}, "tags": ["=größe"]}
    run = server.post("/runs", job=job)
    cli("wait", run["id"])
    query = ("usage", "--by", "tag", "--from", "2020-01-01")

    row = next(row for row in cli.json(*query)["results"] if row["name"] == "=größe")
    assert (row["runs"], row["gpu_hours"], row["cost"]) == (1, "0.0000", None)
    assert Decimal(row["cpu_hours"]) > 0
    line = next(line.split() for line in cli(*query).stdout.splitlines() if line.startswith("=größe"))
    assert (line[:3], line[4]) == (["=größe", "1", "0.0000"], "none")

    with (tmp_path / "usage.csv").open("w+", encoding="utf-8-sig") as saved:
        assert cli.start(*query, "--csv", stdout=saved).wait() == 0
        saved.seek(0)
        assert "'=größe" in [row["tag"] for row in csv.DictReader(saved)]
    assert "No usage from 2020-01-01 to 2020-01-31" in cli(*query, "--to", "2020-01-31").stderr
    assert "to: This is not a date" in cli.refusal("usage", "--to", "yesterday", "--csv")
    assert "not both" in cli.refusal("usage", "--csv", "--json")
