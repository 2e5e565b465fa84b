import json

from helpers import akv


def test_bench_prints_a_speedup_beside_an_agreement():
    (result,) = json.loads(akv("bench", "triplet", "--json")).values()
    assert result["agreement"] > 0.995 and result["speedup"] == result["plain_seconds"] / result["seconds"]
    assert "unknown stage" in akv("bench", "nothing", ok=False)
