import msgspec
import pytest

from offlens.model.limiters import Limiter


def test_a_stored_limiter_of_a_cache_with_its_own_name_is_read_as_the_shared_cache():
    stored = msgspec.json.decode(b'{"MALL BW": 2.0, "DRAM BW": 1.0}', type=dict[Limiter, float])
    assert stored == {Limiter.L2_BW: 2.0, Limiter.DRAM_BW: 1.0}
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(b'"Luck"', type=Limiter)
