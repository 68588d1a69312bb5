"""The choice of tiles, with a stand-in for the card and its clock."""

import pytest
import torch

pytest.importorskip("triton")

from triton.runtime.errors import OutOfResources

from pcgd.engines.fused import tuning

TILES = [
    {"name": "usual", "time": 10, "writes": 1.0},
    {"name": "too large", "time": 1, "writes": None},
    {"name": "faster", "time": 8, "writes": 1.0},
    {"name": "fastest, with other rounding", "time": 2, "writes": 1.0000001},
    {"name": "idle", "time": 1, "writes": "nothing"},
]


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tuning, "tunable", lambda tensor: True)
    monkeypatch.setattr(tuning, "milliseconds", lambda launch, tile: tile["time"])

    def command(card="a card", work=100, seconds=25):
        """The tiles that a fresh command launches in two calls."""
        monkeypatch.setattr(tuning, "card", lambda: card)
        monkeypatch.setattr(tuning, "_allowance", tuning._Allowance(seconds))
        output, launched = torch.zeros(3), []

        def launch(tile):
            if tile["writes"] is None:
                raise OutOfResources(2, 1, "shared memory")
            launched.append(tile["name"])
            if tile["writes"] != "nothing":
                output.fill_(tile["writes"])

        tuned = tuning.Tuned(("kernel",), work, TILES, [output])
        tuned(launch)
        tuned(launch)
        assert output.tolist() == [1, 1, 1]
        return launched

    return command


def test_the_fastest_tile_that_writes_the_same_bytes_is_chosen_and_remembered(tune):
    assert tune()[-2:] == ["faster", "faster"]
    assert tune() == tune(work=120) == ["faster", "faster"]


@pytest.mark.parametrize("other", [{"card": "another card"}, {"work": 2000}])
def test_another_card_or_size_is_tuned_afresh(tune, other):
    tune()
    assert "usual" in tune(**other)


def test_a_command_that_is_out_of_time_leaves_the_rest_to_the_next(tune):
    assert set(tune(seconds=0)) == {"usual"}
    assert tune()[-1] == "faster"
