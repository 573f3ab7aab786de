"""A property test of recovery. Put in your own rows, noise and basis, and run it with pytest."""

from hypothesis import given, settings, strategies

import symeq
from symeq.testing import polynomial_cases


@settings(max_examples=20, deadline=None, derandomize=True)
@given(polynomial_cases(terms=strategies.integers(1, 3), rows=100, variables=2, noise=1e-3))
def test_my_experiment_is_large_enough(case):
    assert case.recovered_by(symeq.fit(case.X, case.y))
