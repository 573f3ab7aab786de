import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symeq
from symeq.results.classifier import Classifier
from symeq.results.forecast import Forecast
from symeq.results.posterior import ParameterPosterior

STORED = Path(__file__).parent / "stored"
ROW = {"x": [0.5], "θ": [-1.0]}
DATES = pd.date_range("2021-01-01", periods=2, freq="12h", tz="Europe/Paris")


@pytest.mark.parametrize(
    ("name", "kind", "predict", "expected"),
    [
        (
            "classifier",
            Classifier,
            lambda m: m.predict_proba(ROW)[0],
            [0.03873859532889, 0.6691584277624, 0.2921029769087],
        ),
        ("parameter_posterior", ParameterPosterior, lambda m: m.predict(ROW), [2.0316201259586246]),
        ("forecast", Forecast, lambda m: m.predict([1.0, 2.0], time=DATES), [3.6399220286555707, 4.107195844428643]),
    ],
)
def test_stored_results_still_load_save_and_pickle(name, kind, predict, expected, tmp_path):
    result = symeq.load(STORED / f"{name}.json")
    assert isinstance(result, kind)
    assert predict(result) == pytest.approx(expected, rel=1e-12)
    result.save(tmp_path / "again.json")
    for copy in (symeq.load(tmp_path / "again.json"), pickle.loads(pickle.dumps(result))):
        assert np.array_equal(predict(copy), predict(result))
        assert copy.latex() == result.latex()
