import pytest

from benchmarks.sd15_work import count

pytestmark = [pytest.mark.paper, pytest.mark.slow]


@pytest.mark.parametrize(("exact", "tiles", "most"), [(True, 8, 1050), (False, 6, 700)])
def test_work_on_1440_by_960(exact, tiles, most):
    counted_tiles, work = count(1440, 960, exact=exact)
    print(f"{work:.1f} TFLOP")
    assert counted_tiles == tiles
    assert 0.8 * most < work <= most
