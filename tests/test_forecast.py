import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
import sympy

import symeq
from symeq.learn.forecast import fit_forecast
from symeq.terms.calendar import Clock
from symeq.terms.gaps import fill_gaps
from symeq.terms.lags import Window, lag, read_windows

PERIOD, DAYS, TRAIN = 4, 500, 4 * 300


@pytest.fixture(scope="module")
def load():
    """Four values a day that follow yesterday's, the temperature and the weekend."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(index=pd.date_range("2021-01-01", periods=PERIOD * DAYS, freq="6h"))
    frame["T"] = 5 * generator.standard_normal(len(frame))
    values = (
        40 + 2 * frame["T"] - 15 * (frame.index.day_of_week >= 5) + generator.standard_normal(len(frame))
    ).to_list()
    for time in range(PERIOD, len(values)):
        values[time] += 0.6 * values[time - PERIOD]
    return frame.assign(s=values)


@pytest.fixture(scope="module")
def model(load):
    return fit_forecast(load.s[:TRAIN], PERIOD, load[["T"]])


def test_windows_read_the_right_values():
    windows = [Window("s", 2), Window("s", 1, 3), Window("s", 4, 2, 4)]
    assert read_windows(windows, {"s": np.arange(20.0) ** 2}, np.array([10])).ravel() == pytest.approx(
        [64, 194 / 3, 20]
    )
    assert [window.symbol.name for window in windows] == ["s[t-2]", "s_mean3[t-1]", "s_seasonal2[t-4]"]


def test_each_step_finds_the_true_equation(model):
    assert {frozenset(each.terms) for each in model.equations} == {
        frozenset({1, lag("s", 4), lag("T", 0), lag("weekend", 0)})
    }
    assert "s_{t-4}" in model.equations[0].latex() and "s_{t}^{(3)}" in model.latex()
    assert model.complete and "RMS" in model.summary()


def test_several_periods_run_on_their_own_forecasts(model, load):
    values = load.s[:TRAIN].to_list()
    for time in range(TRAIN, TRAIN + 3 * PERIOD):
        known = {
            lag("s", 4): values[-4],
            lag("T", 0): load["T"].iloc[time],
            lag("weekend", 0): int(load.index[time].day_of_week >= 5),
        }
        values.append(float(model.equations[time % PERIOD].expr.subs(known)))
    assert model.predict(load.s[:TRAIN], load[["T"]], periods=3) == pytest.approx(values[TRAIN:])


def test_no_equation_looks_ahead():
    walk = np.cumsum(np.random.default_rng(0).standard_normal(600))
    model = fit_forecast(walk, 3)
    for step, equation in enumerate(model.equations):
        assert lag("s", step + 1) in equation.terms
        assert all(Window.named(symbol.name).lag > step for term in equation.inclusion for symbol in term.free_symbols)
    changed = np.r_[walk[:300], walk[300:] + 50]
    assert model.backtest(changed)[:303] == pytest.approx(model.backtest(walk)[:303], nan_ok=True)
    assert model.backtest(walk)[300:303] == pytest.approx(model.predict(walk[:300]))


def test_dates_align_the_history_and_the_outside_series(model, load):
    whole = model.predict(load.s[:TRAIN], load[["T"]])
    assert model.predict(load.s[TRAIN - 41 : TRAIN], load[["T"]]) == pytest.approx(whole)
    assert model.predict(load.s[: TRAIN + 1], load[["T"]])[:3] == pytest.approx(whole[1:])
    frame = pl.DataFrame({"s": load.s.to_numpy(), "T": load["T"].to_numpy(), "time": load.index.to_numpy()})
    assert model.predict(frame["s"][:TRAIN], frame.select("T"), time=frame["time"]) == pytest.approx(whole)


def test_intervals_cover_and_widen(model, load):
    inside, widths = [], []
    for end in range(TRAIN, len(load) - 12, 12):
        lower, upper = model.predict_interval(load.s[:end], load[["T"]], level=0.8, periods=3)
        inside.append((lower < load.s[end : end + 12]) & (load.s[end : end + 12] < upper))
        widths.append((upper - lower).reshape(3, -1).mean(axis=1))
    assert np.mean(inside) == pytest.approx(0.8, abs=0.05)
    assert np.mean(widths, axis=0) == pytest.approx(2 * 1.2816 * np.sqrt([1, 1.36, 1.49]), rel=0.1)


def test_flags_primitives_blanks_and_outliers():
    generator = np.random.default_rng(0)
    u, flag = generator.uniform(1, 4, 400), 1.0 * (generator.random(400) < 0.3)
    s = 3 * np.log(u) + 2 * flag * u + 0.05 * generator.standard_normal(400)
    s[[50, 200]], s[25::40] = np.nan, s[25::40] + 3
    (equation,) = fit_forecast(s + 10, 1, {"u": u, "on": flag}, primitives=[sympy.log], lags=1).equations
    found = dict(zip(equation.terms, equation.coefficients, strict=True))
    assert found == pytest.approx({1: 10, sympy.log(lag("u", 0)): 3, lag("on", 0) * lag("u", 0): 2}, abs=0.02)
    assert (equation.noise.kind, equation.rows_left_out) == ("heavy-tailed", 4)


@pytest.mark.parametrize(
    "terms", [{"lags": 2, "degree": 3}, {"basis": symeq.monomials([lag("y", 1), lag("y", 2), lag("u", 1)], 3)}]
)
def test_a_narx_model_runs_freely(terms):
    u, y = np.random.default_rng(0).uniform(-1, 1, 400), np.zeros(400)
    for t in range(2, 400):
        y[t] = 0.8 * y[t - 1] - 0.3 * y[t - 2] - 0.2 * y[t - 1] ** 3 + 0.5 * u[t - 1]
    model = fit_forecast({"y": y[:200]}, 1, {"u": u}, **terms)
    assert set(model.equations[0].terms) == {lag("y", 1), lag("y", 2), lag("y", 1) ** 3, lag("u", 1)}
    assert model.predict(y[:2], {"u": u}, periods=398) == pytest.approx(y[2:])


def seasonal(periods, period=6, seed=0):
    """A wave, and noise of scatter 1."""
    t = np.arange(periods * period)
    return 3 * np.sin(2 * np.pi * t / period), np.random.default_rng(seed).normal(size=len(t))


def test_a_short_trending_series_starts_from_its_recent_level(tmp_path):
    wave, noise = seasonal(10)
    series = 50 + np.arange(60) + wave + 0.3 * noise
    model = fit_forecast(series[:24], 6)
    assert np.abs(model.backtest(series) - series)[24:].mean() < 1
    for equation in model.equations:
        assert equation.exact == {equation.settings["baseline"]: 1} and equation.r_squared > 0.9
    model.snap().save(tmp_path / "model.json")
    assert symeq.load(tmp_path / "model.json").predict(series) == pytest.approx(model.predict(series), abs=1)
    assert "exact" in model.latex_table()


def test_a_persistent_outside_series_leaves_no_baseline():
    walk, noise = np.cumsum(seasonal(40, seed=1)[1]), seasonal(40)[1]
    model = fit_forecast(2 * walk + 0.1 * noise, 6, {"u": walk})
    assert {each.terms for each in model.equations} == {(lag("u", 0),)}


def test_scattered_blanks_are_filled_in():
    wave, noise = seasonal(80)
    u = seasonal(81, seed=1)[1]
    whole = 20 + wave + u[:480] + np.cumsum(noise) / 4
    series, u[3:470:19] = np.where(np.arange(480) % 13 == 11, np.nan, whole), np.nan
    model = fit_forecast(series[:360], 6, {"u": u})
    assert min(each.rows for each in model.equations) > 45
    assert np.abs(model.backtest(series, {"u": u}) - whole)[360:].mean() < 0.8
    assert np.isnan(series[-1]) and np.isfinite(model.predict_interval(series, {"u": u})).all()


def test_a_stand_in_follows_the_season_and_the_latest_change():
    whole = np.tile([0.0, 5, 9], 40) + np.arange(120) / 3
    series = np.where(np.isin(np.arange(120), [1, 50, 51]), np.nan, whole)
    series[80::3] = np.nan
    filled = fill_gaps(series, 3)
    assert filled[[1, 50, 51]] == pytest.approx([whole[4], whole[50], whole[51]], abs=0.4)
    assert np.flatnonzero(np.isnan(filled)).tolist() == list(range(89, 120, 3))


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_intervals_grow_with_the_errors(power):
    level = 100 * np.exp(np.arange(1200) / 300)
    series = level + 5 * (level / 100) ** power * seasonal(200)[1]
    model = fit_forecast(series, 2)
    lower, upper = model.predict_interval(series)
    assert model.error_power == power
    assert upper - lower == pytest.approx(2 * 1.96 * 5 * (level[-1] / 100) ** power, rel=0.4)


def test_the_warning_names_the_undefined_terms_of_every_step():
    noise = seasonal(40, 2)[1]
    u = np.tile([[1.0, -1.0], [-1.0, 1.0]], 40) * (2 + np.cos(np.arange(80)))
    with pytest.warns(symeq.SymeqWarning, match=r"log\(v\[t\]\), log\(u\[t\]\)"):
        fit_forecast(noise, 2, {"u": u[0], "v": u[1]}, basis=[1, sympy.log(lag("u", 0)), sympy.log(lag("v", 0))])


def test_a_primitive_of_discover_serves_too():
    u = np.random.default_rng(0).uniform(0, 3, 100)
    decay = symeq.Primitive("decay", lambda u, rate: sympy.exp(-rate * u), parameters=(2,))
    (equation,) = fit_forecast(np.exp(-2 * u), 1, {"u": u}, primitives=[decay]).equations
    assert equation.terms == (sympy.exp(-2.0 * lag("u", 0)),)


def test_a_short_falling_series_is_forecast_past_zero():
    series = 100 - 10 * np.arange(9) + np.random.default_rng(0).normal(0, 0.3, 9)
    assert fit_forecast(series, 1).predict(series, periods=8)[-1] == pytest.approx(-60, abs=10)


def test_a_diverging_run_warns():
    model = fit_forecast(1.1 ** np.arange(30), 1, lags=1, degree=1)
    with pytest.warns(symeq.SymeqWarning, match="overflows"):
        model.predict([1.0], periods=8000)


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2021-03-20", periods=400, freq="h", tz="Europe/Paris"),
        pd.date_range("2021-03-01", periods=400, freq="D", tz="Australia/Sydney"),
        pd.date_range("2021-03-20", periods=400, freq="30min", tz="+05:30"),
        pd.date_range("2021-03-20", periods=400, freq="h", tz="UTC"),
        pd.period_range("2021-03-20", periods=400, freq="D"),
    ],
)
def test_the_calendar_is_local(dates):
    effects = Clock.read(dates[:250], "s").effects(400)
    assert (effects["Monday"] == (dates.day_of_week == 0)).all()


@pytest.mark.parametrize("frequency", ["MS", "ME", "QS", "YE", "W", "4W"])
def test_calendar_steps_are_even(frequency):
    dates = pd.date_range("1950-01-01", periods=60, freq=frequency)
    assert Clock.read(dates, "s").steps_to(Clock.read(dates[7:], "s"), "s") == 7


def test_a_time_limit_still_gives_every_equation(load):
    model = fit_forecast(load.s, PERIOD, time_limit=1e-9)
    assert not model.complete and np.isfinite(model.predict(load.s)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m, d: fit_forecast(d.s[:15], 4), "shorter than its 4 lags"),
        (lambda m, d: fit_forecast(d.s[:100], 4, lags=200), "shorter than its 200 lags"),
        (lambda m, d: fit_forecast(d.s.drop(d.index[9]), 4), "uneven"),
        (lambda m, d: fit_forecast(d.s.drop(d.index[9]).rename(str), 4), "uneven"),
        (lambda m, d: fit_forecast(d.s, 4, primitives=[np.sqrt]), "functions of a symbol"),
        (lambda m, d: fit_forecast(d.s[::-1], 4), "uneven"),
        (lambda m, d: fit_forecast(d.s.reset_index(drop=True).drop(9), 4), "uneven"),
        (lambda m, d: fit_forecast(d.s, 4, {"T": d["T"][5:]}), "starts 5 steps too late"),
        (lambda m, d: fit_forecast(d.s, 4, {"T": d["T"][::2]}), "grid"),
        (lambda m, d: fit_forecast(d.s, 4, d), "both the series and an outside series"),
        (lambda m, d: fit_forecast(d, 4), "one series"),
        (lambda m, d: fit_forecast(d.s, 4, basis=[lag("s", 0)]), "to be forecast"),
        (lambda m, d: fit_forecast(d.s, 4, basis=[lag("q", 1)]), "the series are"),
        (lambda m, d: m.predict(d.s, d[["T"]]), "does not cover the history and the forecast"),
        (lambda m, d: m.predict(d.s[:400]), "needs the outside series 'T'"),
        (lambda m, d: m.predict(d.s[:400], {"T": d["T"].where(np.arange(len(d)) != 401)}), "blanks"),
        (lambda m, d: m.predict(d.s[:2], d[["T"]]), "shorter than the model's lags"),
        (lambda m, d: m.predict(d.s[:400].to_numpy(), d[["T"]]), "datetime index"),
    ],
)
def test_bad_series_are_refused(model, load, call, cause):
    with pytest.raises(symeq.InputError, match=cause):
        call(model, load)


@pytest.mark.parametrize("source", ["measurement", "process"])
def test_least_squares_gives_way_only_where_it_spoils_the_free_run(source):
    u, noise = np.random.default_rng(0).standard_normal((2, 3000))
    y = scipy.signal.lfilter([1], [1, -0.9], u + 0.5 * noise * (source == "process"))
    y += 0.5 * noise * (source == "measurement")
    (equation,) = fit_forecast(y, 1, {"u": u}, basis=[lag("s", 1), lag("u", 0)]).equations
    plain = np.linalg.lstsq(np.column_stack([y[:-1], u[1:]]), y[1:])[0]
    if source == "process":
        assert equation.coefficients == pytest.approx(plain)
    else:
        assert abs(equation.coefficients[0] - 0.9) < 0.4 * abs(plain[0] - 0.9)


def test_day_ahead_load_matches_dense_ridge(data):
    energy = pd.read_csv(data / "real" / "strijov_energy_hourly.csv")[: 1210 * 24]
    outside, cut = {"T": energy.temperature, "weekend": energy.weekday >= 6}, -365 * 24
    model = fit_forecast(energy.consumption[:cut], 24, outside)
    assert np.mean(np.abs(model.backtest(energy.consumption, outside) / energy.consumption - 1)[cut:]) < 0.0252
    assert np.median([len(equation.terms) for equation in model.equations]) <= 25
