import pytest
import random_problems


@pytest.mark.parametrize(
    "seed",
    [
        *range(200),
        5138,
        6096,
        *range(100_000, 100_080),
        100_473,
        101_226,
        101_942,
        *range(200_000, 200_080),
    ],
)
def test_meets_the_kkt_conditions(seed):
    random_problems.check(seed)


@pytest.mark.parametrize("seed", [*range(10), 333, 433, 542, 958, 2089, 2216])
def test_meets_them_on_realistic_columns_without_an_intercept(seed):
    random_problems.check(seed, is_harsh=True)
