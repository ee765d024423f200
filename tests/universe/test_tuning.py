import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstm_signals import InputError, Settings, run_backtest, run_universe, tune
from lstm_signals.cli import main
from tests.series import random_bars

# With the network's shape fixed, TensorFlow traces one graph for all the trials.
SETTINGS = Settings(warm_up=30, networks=1, layers="lstm:3", window=5, temper=False, workers=1, html=False)
BARS, CUTOFF = random_bars(130, drift=0.002), "2015-05-01"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuning")
    return tune(BARS, SETTINGS, cutoff=CUTOFF, trials=12, out=out), out


def test_the_search_cannot_see_the_bars_from_the_cutoff_on(tuned, tmp_path):
    bars, later = BARS.copy(), BARS.index >= CUTOFF
    bars.loc[later] *= np.random.default_rng(0).uniform(0.9, 1.1, (later.sum(), 1))
    first, other = tuned[0], tune(bars, SETTINGS, cutoff=CUTOFF, trials=12, out=tmp_path)
    pd.testing.assert_frame_equal(other.trials, first.trials, check_exact=True)
    assert first.trials["sharpe"].nunique() > 6
    assert (other.winner, other.deflated) == (first.winner, first.deflated)
    assert other.later.at["tuned", "sharpe"] != first.later.at["tuned", "sharpe"]


def test_an_interrupted_search_resumes_to_the_same_trials_on_two_workers(tuned, tmp_path):
    def interrupt(done, total):
        if done == 9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(BARS, SETTINGS, cutoff=CUTOFF, trials=10, out=tmp_path, progress=interrupt)
    counts = []
    tune(
        BARS,
        SETTINGS,
        cutoff=CUTOFF,
        trials=12,
        out=tmp_path,
        workers=2,
        progress=lambda n, _: counts.append(n),
    )
    assert counts == [9, 10, 11, 12]
    for name in ("trials.csv", "summary.json", "settings.toml"):
        assert (tmp_path / name).read_bytes() == (tuned[1] / name).read_bytes()


def test_the_scores_are_those_of_plain_backtests(tuned):
    result, out = tuned
    backtests = {
        result.later.at["tuned", "sharpe"]: run_backtest(BARS, out / "settings.toml"),
        result.trials.at[0, "sharpe"]: run_backtest(BARS[BARS.index < CUTOFF], SETTINGS),
    }
    for sharpe, backtest in backtests.items():
        assert backtest.strategy_scores.at["lstm", "sharpe"] == pytest.approx(sharpe)
    assert result.deflated["sharpe"] == pytest.approx(result.trials["sharpe"].max())
    assert "window" not in result.winner


def test_a_second_winner_on_the_same_later_bars_is_reported(tuned, tmp_path):
    assert tuned[0].trials["sharpe"].idxmax() > 0
    for trials, warned in ((1, False), (12, True)):
        verdict = tune(BARS, SETTINGS, cutoff=CUTOFF, trials=trials, out=tmp_path).verdict
        assert ("2 winners have now been scored" in verdict.text) == warned


def test_a_search_of_format_1_resumes_with_its_trials_scored_again(tmp_path, capsys):
    released = Path(__file__).parents[1] / "released" / "format-1" / "tuning"
    journal = (out := Path(shutil.copytree(released, tmp_path / "tuning"))) / "trials.journal"
    old = pd.read_csv(out / "trials.csv", index_col=0)
    journal.write_text(journal.read_text().replace(str(old.at[1, "sharpe"])[:12], "9.9"))
    assert '"value":9.9' in journal.read_text()
    command = ["tune", "--demo", "--start", "2018-01-01", "--cutoff", "2018-10-15", "--out", str(out)]
    assert main([*command, "--commission-bps", "9"]) == 2
    assert "other bars or settings" in capsys.readouterr().err

    for asked, tried in ((2, 3), (4, 4)):
        assert main([*command, "--trials", str(asked), "--workers", "1"]) == 0
        new, summary = (
            pd.read_csv(out / "trials.csv", index_col=0),
            json.loads((out / "summary.json").read_text()),
        )
        pd.testing.assert_frame_equal(new.iloc[1:3, 1:], old.iloc[1:, 1:])
        assert summary["trials"] == len(new) == tried
        assert summary["deflated"]["sharpe"] == pytest.approx(new["sharpe"].max())


def test_the_command_tunes_a_portfolio(tmp_path, capsys):
    files = [str(tmp_path / f"{name}.csv") for name in "ABC"]
    for seed, file in enumerate(files):
        random_bars(130, seed).to_csv(file)
    (config := tmp_path / "given.toml").write_text(SETTINGS.to_toml())
    out = tmp_path / "out"
    flags = ["--config", str(config), "--pooled", "--cutoff", CUTOFF, "--trials", "3", "--out", str(out)]
    assert main(["tune", "--csv", *files, *flags]) == 0
    assert "deflated Sharpe ratio" in capsys.readouterr().out
    later = json.loads((out / "summary.json").read_text())["later"]
    scores = run_universe(settings=out / "settings.toml", workers=1).strategy_scores["total_return"]
    assert [later[name]["total_return"] for name in ("tuned", "equal_weight")] == pytest.approx(
        scores[["lstm", "equal_weight"]].tolist()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cutoff": "soon"}, "must be a date"),
        ({"cutoff": "2030-01-01"}, "no bars after"),
        ({"cutoff": "2015-01-20"}, "Before the cut-off"),
        ({"trials": 0}, "from 1 to"),
        ({"strategy": "mine.py"}, "Leave out strategy"),
        ({"top": 2}, "one ticker does not use top"),
        ({"commission_bps": 9}, "other bars or settings"),
    ],
)
def test_what_cannot_be_searched_is_refused(tuned, changes, message):
    with pytest.raises(InputError, match=message):
        tune(BARS, SETTINGS, **{"cutoff": CUTOFF, "out": tuned[1]} | changes)
