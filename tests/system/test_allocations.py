"""What recording asks of the heap."""

import json

import pytest

from programs import BUILD, run


@pytest.mark.parametrize("max_event_bytes", [0, 1 << 28])
def test_a_recorded_operator_allocates_nothing(max_event_bytes):
    result = json.loads(run(BUILD / "tests" / "allocations", max_event_bytes).stdout)
    adds = next(row["count"] for row in result["table"]["rows"] if row["key"] == "aten::add")
    assert adds == 100_010
    assert result["unprofiled"] >= 100_000  # LibTorch's own, which shows that the count works.
    # Event blocks and histograms grow now and then.
    assert result["recorded"] - result["unprofiled"] < adds / 100
