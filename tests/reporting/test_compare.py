import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w

from lstm_signals.cli import main
from lstm_signals.evaluation import luck
from lstm_signals.reporting import folder
from lstm_signals.reporting.comparison import Comparison
from lstm_signals.reporting.saved_runs import keep_if_other

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
DATES = pd.bdate_range("2020-01-06", periods=750, name="date")


def noise(seed, mean=0.0):
    return pd.Series(np.random.default_rng(seed).normal(mean, 0.01, len(DATES)), DATES)


def files_of(returns, name="KO", periods=252, custom=None, **settings):
    summary = {"data": {"name": name}, "trading": {"periods_per_year": periods}, "verdict": {"skill": False}}
    both = pd.DataFrame({"lstm": returns, "buy_and_hold": noise(99)[returns.index]})
    return {
        "summary.json": json.dumps(summary).encode(),
        "settings.toml": tomli_w.dumps({"interval": "1d", "seed": 0} | settings).encode(),
        "returns.csv": (both if custom is None else both.assign(custom=custom)).to_csv().encode(),
        "report.html": b"<title>A run</title>",
    }


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda place, *returns, **more: folder.write(f"reports/{place}", files_of(*returns, **more))


def compare(capsys, *arguments):
    status = main(["compare", *map(str, arguments)])
    return status, " ".join("".join(capsys.readouterr()).split())


def test_runs_are_scored_on_their_common_dates(saved):
    early, late = noise(1)[:600], noise(2)[200:]
    scores = Comparison([saved("early", early), saved("late", late)]).scores
    for name, shared in (("early", early[200:]), ("late", late[:400])):
        assert scores.at[name, "total_return"] == pytest.approx((1 + shared).prod() - 1)
        assert scores.at[name, "sharpe"] == pytest.approx(shared.mean() / shared.std() * 252**0.5)


def test_the_users_strategy_is_compared_if_every_run_has_one(saved):
    runs = [saved(f"fast{n}", noise(0), custom=noise(n), param={"fast": n}) for n in (1, 2)]
    for folders, seed in ((runs, 2), ([*runs, saved("plain", noise(0), fill="close")], 0)):
        comparison = Comparison(folders)
        assert comparison.scores.at["fast2", "total_return"] == pytest.approx((1 + noise(seed)).prod() - 1)
        assert ("not a fair race" in comparison.findings[-1].answer) == (len(folders) == 3)


def test_daily_returns_are_compounded_to_meet_weekly_ones(saved):
    weekly = (1 + noise(1)).resample("W-FRI").prod() - 1
    runs = saved("daily", noise(1)), saved("weekly", weekly, periods=52, interval="1wk")
    scores = Comparison(runs).scores
    for key in ("total_return", "cagr", "sharpe"):
        assert scores.at["daily", key] == pytest.approx(scores.at["weekly", key])


def test_the_luckiest_of_many_tries_is_seldom_called_better(monkeypatch):
    monkeypatch.setattr(luck, "DRAWS", 100)
    random, passed, alone = np.random.default_rng(0), 0, 0
    for _ in range(100):
        tries = pd.DataFrame(random.normal(0, 0.01, (120, 12)))
        held = pd.DataFrame(dict.fromkeys(tries, random.normal(0, 0.01, 120)))
        best = [(tries.mean() / tries.std()).idxmax()]
        passed += luck.any_leads(tries, held) < 0.05
        alone += luck.any_leads(tries[best], held[best]) < 0.05
    assert passed <= 10 < 18 <= alone  # of 100, where 5 are due


def test_a_real_lead_is_found_beside_copies_and_a_run_that_never_trades(saved):
    returns = {
        "good": noise(1, 0.003),
        "poor": noise(2),
        "copy": noise(2),
        "held": noise(99),
        "idle": 0 * noise(3),
    }
    comparison = Comparison([saved(name, some) for name, some in returns.items()])
    assert comparison.headline == "good beat the other runs by more than luck."
    assert [finding.tone for finding in comparison.findings[:2]] == ["good", "good"]


def test_copies_of_the_benchmark_do_not_beat_it(saved):
    comparison = Comparison([saved("a", noise(99)), saved("b", noise(99))])
    assert (comparison.headline, comparison.p_value) == ("The runs made the same returns.", 1)


def test_the_terminal_and_the_page_give_the_settings_that_differ_and_the_effect_of_the_seed(
    saved, capsys, visit
):
    saved("KO", noise(1), strategy="/home/ann/mine.py:Mine", html=False)
    saved("KO-run1", noise(2), strategy="/home/ann/mine.py:Mine", seed=1, lot=0)
    saved("<b>", noise(3), strategy="/home/ann/other.py")
    first, second = ((1 + noise(seed)).prod() ** (252 / 750) for seed in (1, 2))
    for _ in range(2):  # the second time, reports/* holds the comparison too
        status, text = compare(capsys, *Path("reports").iterdir())
        assert status == 0
    assert "KO-run1: seed 1, strategy mine.py:Mine" in text
    assert (
        f"seed alone moved the return by up to {100 * abs(first - second):.1f} percentage points a year"
        in text
    )
    assert "luck could explain its lead" in text

    page = visit(Path("reports/comparison/report.html").resolve())
    assert sorted(page.locator("#settings-table thead th").all_inner_texts()) == ["Run", "seed", "strategy"]
    assert "/home/ann" not in page.content()
    assert "reality check" not in page.inner_text("#verdict")
    page.click("#verdict summary >> nth=1")
    assert "reality check" in page.inner_text("#verdict")
    page.click("#scores-table a:text-is('<b>')")
    page.wait_for_function("() => document.title == 'A run'")
    page.go_back()


def test_folders_of_the_first_release_can_be_compared(tmp_path, capsys):
    status, text = compare(capsys, RELEASED / "run", RELEASED / "tickers", "--out", tmp_path)
    assert status == 0
    assert re.search("tickers: commission_bps 2, .* forecasts none, .*prices A, B, C", text)
    summary = json.loads((RELEASED / "tickers" / "summary.json").read_bytes())["strategies"]["lstm"]
    scores = pd.read_csv(tmp_path / "comparison.csv", index_col="run").loc["tickers"]
    for key in ("total_return", "cagr", "sharpe", "max_drawdown"):
        assert scores[key] == pytest.approx(summary[key])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reports/a", "reports/../reports/a"], "needs two run folders"),
        (["reports/a", "nowhere"], "nowhere is not the folder of a backtest"),
        (["reports/a", RELEASED / "tuning"], "tuning is not the folder of a backtest"),
        (["reports/a", "reports/damaged"], "its files are damaged"),
        (["reports/a", "reports/later"], "0 bars in common, and need 3 or more: a has 2020-01-06 to"),
        (["reports/a", "reports/b", "--out", "reports/a"], "holds a run, which this would replace"),
    ],
)
def test_a_wrong_folder_gets_a_short_error_and_nothing_is_written(saved, capsys, arguments, message):
    for name, returns in {"a": noise(1)[:50], "b": noise(2), "later": noise(3)[50:]}.items():
        saved(name, returns)
    (saved("damaged", noise(1)) / "summary.json").write_text("[1]")
    before = sorted(Path().rglob("*"))
    status, text = compare(capsys, *arguments)
    assert status == 2
    assert message in text
    assert sorted(Path().rglob("*")) == before


def test_an_earlier_run_is_kept_only_if_its_settings_or_tickers_differ(saved):
    out = saved("KO", noise(1))
    assert keep_if_other(Path("reports/new"), files_of(noise(1))) is None
    assert keep_if_other(out, files_of(noise(2), workers=4, lot=0)) is None
    for other in ({"seed": 1}, {"name": "PEP"}):  # a run that is already kept is not kept twice
        assert keep_if_other(out, files_of(noise(2), **other)) == Path("reports/KO-run1")
    saved("KO", noise(2), seed=1)
    assert keep_if_other(out, files_of(noise(3))) == Path("reports/KO-run2")
    for kept, seed in (("KO-run1", 1), ("KO-run2", 2)):
        assert Path("reports", kept, "returns.csv").read_bytes() == files_of(noise(seed))["returns.csv"]


def test_a_kept_run_of_many_tickers_is_whole_and_leaves_the_users_files_behind(tmp_path):
    def tree(place):
        return {path.relative_to(place): path.is_file() and path.read_bytes() for path in place.rglob("*")}

    out = shutil.copytree(RELEASED / "tickers", tmp_path / "many")
    (out / "notes.txt").write_text("mine")
    assert tree(keep_if_other(out, files_of(noise(1)))) == tree(RELEASED / "tickers")
    assert (out / "notes.txt").read_text() == "mine"
