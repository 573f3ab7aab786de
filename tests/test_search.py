import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symeq
from symeq.parallel import Runner
from symeq.search.compression import compress, merge
from symeq.search.exact import search_size
from symeq.search.local import backward_order, single_moves
from symeq.search.problem import Problem
from symeq.search.space import Constraints, Leaders


def residual_length(K, y, columns):
    chosen = K[:, list(columns)]
    return abs(np.linalg.qr(np.column_stack([chosen / np.linalg.norm(chosen, axis=0), y]), mode="r")[-1, -1])


def brute_force(K, y, size, allowed=lambda columns: True):
    subsets = filter(allowed, itertools.combinations(range(K.shape[1]), size))
    return sorted((residual_length(K, y, columns), columns) for columns in subsets)


def random_problem(seed, rows, columns, closeness, noise):
    generator = np.random.default_rng(seed)
    K = generator.normal(size=(rows, columns))
    K[:, columns // 2 :] = K[:, :1] + closeness * K[:, columns // 2 :]
    K = generator.permuted(K * 10.0 ** generator.integers(-6, 6, columns), axis=0) if closeness == 1 else K
    signal = K[:, [1, -2, -1]] / np.linalg.norm(K[:, [1, -2, -1]], axis=0) @ generator.normal(size=3)
    return K, signal + noise * generator.normal(size=rows)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([8, 11, 40]),
    columns=st.integers(7, 12),
    closeness=st.sampled_from([1, 1e-3, 1e-7]),
    noise=st.sampled_from([1, 1e-3, 1e-9]),
)
def test_best_subsets_equal_brute_force(seed, rows, columns, closeness, noise):
    K, y = random_problem(seed, rows, columns, closeness, noise)
    found = symeq.best_subsets(K, y, max_terms=6, top=5)
    for size in range(1, 7):
        expected = [length for length, _ in brute_force(K, y, size)[:5]]
        rounding = 1e-13 / closeness * np.linalg.norm(y)
        assert np.sqrt([rss for _, rss in found[size]]) == pytest.approx(expected, rel=1e-6, abs=rounding)
        for subset, rss in found[size]:
            assert np.sqrt(rss) == pytest.approx(residual_length(K, y, subset), rel=1e-6, abs=rounding)


def test_a_search_split_into_many_chunks_finds_the_same(monkeypatch):
    K, y = random_problem(0, 14, 26, 1, 1)
    whole = symeq.best_subsets(K, y, max_terms=7)
    monkeypatch.setattr("symeq.search.exact._FIRST_CHUNK", 1)
    monkeypatch.setattr("symeq.search.exact._LARGEST_CHUNK", 1)
    assert symeq.best_subsets(K, y, max_terms=7) == whole


def test_neither_answer_nor_work_depends_on_the_threads():
    K, y = random_problem(1, 25, 60, 1, 1)
    problem, outcomes = Problem.from_factor(np.column_stack([K, y]), 25), []
    for threads in (1, 3):
        leaders = Leaders.empty(10, 7)
        with ThreadPoolExecutor(threads) as pool:
            effort = search_size(problem, Constraints(), np.arange(60), leaders, Runner(pool))
        outcomes.append((effort, leaders.models.tolist(), leaders.rss.tolist()))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0].complete


@given(seed=st.integers(0, 10**6))
def test_constraints_are_searched_exactly(seed):
    K, y = random_problem(seed, 20, 11, 0.5, 1)
    signs, conflicts = np.zeros(11, np.int64), np.zeros((11, 11), bool)
    signs[[1, 4, 9]], conflicts[[2, 10], [10, 2]] = [1, -1, 1], True

    def allowed(columns):
        coefficients = np.linalg.lstsq(K[:, list(columns)], y)[0]
        return 3 in columns and not {2, 10} <= set(columns) and (coefficients * signs[list(columns)] >= 0).all()

    leaders, problem = Leaders.empty(4, 5), Problem.from_factor(np.column_stack([K, y]), 20)
    search_size(problem, Constraints((3,), signs, conflicts), np.delete(np.arange(11), 3), leaders, Runner())
    assert list(map(tuple, leaders.models)) == [columns for _, columns in brute_force(K, y, 5, allowed)[:4]]


def test_dependent_subsets_are_not_listed_and_exact_fits_end_the_search():
    K = np.random.default_rng(0).normal(size=(50, 40))
    K[:, 5], K[:, 6], K[:, 7] = K[:, 0], K[:, 1] + K[:, 2], 0
    found = symeq.best_subsets(K, K[:, 3] - K[:, 9], max_terms=12, top=20)
    assert found[2][0][0] == (3, 9)
    for size, subsets in found.items():
        assert len(subsets) == 20
        assert all(np.linalg.matrix_rank(K[:, list(subset)]) == size for subset, _ in subsets)


def test_single_moves_equal_refitting():
    K, y = random_problem(4, 30, 9, 0.3, 0.1)
    model, entering = [1, 4, 7], [0, 2, 8]
    kept = [[4, 7], [1, 7], [1, 4], model]
    expected = [[residual_length(K, y, [*rest, new]) ** 2 / (y @ y) for new in entering] for rest in kept]
    problem = Problem.from_factor(np.column_stack([K, y]), 30)
    assert single_moves(problem, np.array(model), np.array(entering)) == pytest.approx(np.array(expected))


def test_backward_order_equals_repeated_refitting():
    K, y = random_problem(3, 30, 9, 0.3, 0.1)
    kept, deleted = list(range(9)), []
    while len(kept) > 1:
        deleted.append(min(set(kept) - {4}, key=lambda out: residual_length(K, y, [c for c in kept if c != out])))
        kept.remove(deleted[-1])
    problem = Problem.from_factor(np.column_stack([K, y]), 30)
    assert backward_order(problem, (4,), np.delete(np.arange(9), 4), Runner()).tolist() == deleted[::-1]


@pytest.mark.parametrize(
    ("K", "y", "options", "message"),
    [
        (np.ones((3, 2)), np.ones(4), {}, "3 rows"),
        ([[1, np.nan], [1, 2]], [1, 2], {}, "blanks"),
        ([[1, np.inf], [1, 2]], [1, 2], {}, "infinity"),
        (np.ones((3, 2)), np.ones(3), {"top": 0}, "top"),
    ],
)
def test_bad_input(K, y, options, message):
    with pytest.raises(symeq.SymeqError, match=message):
        symeq.best_subsets(K, y, **options)


@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (5, 5), (2500, 7), (1100, 150)])
def test_compression_keeps_the_inner_products(monkeypatch, rows, columns):
    monkeypatch.setattr("symeq.search.compression._CALL_WORK", 1)
    matrix = np.random.default_rng(0).normal(size=(rows, columns))
    matrix[:, 1], matrix[:, 3] = 0, matrix[:, 2]
    factor = merge(compress(matrix[: rows // 2].copy()), matrix[rows // 2 :].copy())
    assert factor.shape == (min(rows, columns), columns)
    assert factor.T @ factor == pytest.approx(matrix.T @ matrix, abs=1e-10)
    assert rows < columns or not np.tril(factor, -1).any()


def test_a_search_that_runs_late_stops_inside_its_kernel():
    K, y = random_problem(0, 1500, 1500, 1, 1)
    problem, leaders = Problem.from_factor(np.column_stack([K, y]), 1500), Leaders.empty(1, 8)
    effort = search_size(problem, Constraints(), np.arange(1500), leaders, Runner.within(0.05))
    assert not effort.complete
    assert not len(leaders.found().rss)
