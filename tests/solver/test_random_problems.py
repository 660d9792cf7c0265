import pytest
import random_problems


@pytest.mark.parametrize("seed", [*range(200), 5138, 6096])
def test_meets_the_kkt_conditions(seed):
    random_problems.check(seed)
