"""The job that makes vintages, and which vintage serves which bar."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.planted import planted_bars
from lstm_signals import InputError, Settings, load_prices, pretrain, walk_forward
from lstm_signals.cli import main
from lstm_signals.forecasting.models.pretrained import training
from lstm_signals.forecasting.models.pretrained.vintages import BUNDLED_FOLDER, Vintages
from lstm_signals.forecasting.table import forecast
from tests.series import predictable_bars, random_bars, scrambled_after

CORPUS = {f"S{seed}": predictable_bars(800, seed) for seed in range(11)}  # 2015 to January 2018
UNSEEN = predictable_bars(900, 99)


def write(corpus, folder):
    folder.mkdir()
    for name, bars in corpus.items():
        bars.to_csv(folder / f"{name}.csv")
    return folder


def made(corpus, tmp_path, out=None):
    files = write(corpus, tmp_path / f"corpus{len(list(tmp_path.iterdir()))}")
    return pretrain(csv=files, out=out or tmp_path / "vintages", most_traded=10, workers=1)


def weights(folder):
    return {path.stem: path.read_bytes() for path in folder.glob("*.safetensors")}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return made(CORPUS, tmp_path_factory.mktemp("whole"))


def test_vintages_learn_the_corpus_and_serve_a_series_that_they_never_saw(whole):
    assert whole.made == [2016, 2017, 2018]
    first, second, _ = whole.record["close_to_close_1"]
    assert first == 0 and second > 0.7  # the first has no record
    short = UNSEEN["2016-09":"2017-05"]
    ahead = np.log(short.close).diff().shift(-1)
    with_them, without = (walk_forward(short, pretrained=choice) for choice in (whole.folder, None))
    assert with_them.expected_return.corr(ahead) > 0.3
    assert with_them.trust.dropna().iloc[0] > 0.5 > 10 * without.trust.dropna().iloc[0]


def test_scrambling_the_corpus_after_a_date_leaves_earlier_vintages_the_same_to_the_bit(whole, tmp_path):
    row = len(UNSEEN[:"2016"]) - 1
    scrambled = {name: scrambled_after(bars, row, seed) for seed, (name, bars) in enumerate(CORPUS.items())}
    scrambled["S3"] = CORPUS["S3"][:"2016"]
    other = made(scrambled | {"NEW": random_bars(200, start="2017-02-01")}, tmp_path)
    same = {year: weights(other.folder)[year] == content for year, content in weights(whole.folder).items()}
    assert same == {"2016": True, "2017": True, "2018": False}
    pd.testing.assert_frame_equal(other.record.loc[:2017], whole.record.loc[:2017], check_exact=True)


def test_an_interrupted_job_resumes_and_newer_bars_extend_it(whole, tmp_path, monkeypatch):
    train = training.train

    def interrupted(corpus, rows, design, year, earlier):
        if year == 2017:
            raise KeyboardInterrupt
        return train(corpus, rows, design, year, earlier)

    older = {name: bars[:"2017-06"] for name, bars in CORPUS.items()}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "train", interrupted)
        made(older, tmp_path)
    assert [made(corpus, tmp_path).made for corpus in (older, CORPUS)] == [[2017], [2018]]
    assert weights(tmp_path / "vintages") == weights(whole.folder)
    with pytest.raises(InputError, match="trained on other series"):
        made({"OTHER": UNSEEN}, tmp_path)


def test_the_command_counts_unusable_files_and_takes_any_interval(tmp_path, capsys):
    hourly = {name: random_bars(900, seed, "h", "2019-12-01") for seed, name in enumerate("AB")}
    files = write(hourly | {"short": hourly["A"][:30], "daily": random_bars()}, tmp_path / "corpus")
    (files / "notes.csv").write_text("nothing here")
    out = tmp_path / "out"
    assert main(["pretrain", "--csv", str(files), "--out", str(out), "--workers", "1"]) == 0
    assert "Trained on 2 series, and skipped 3" in capsys.readouterr().out
    assert forecast(hourly["A"], Settings(pretrained=out)).vintages.iloc[-1] == 2020
    with pytest.raises(InputError, match="for bars of 1h, not 1d"):
        walk_forward(random_bars(), pretrained=out)


def test_no_bar_is_served_by_a_vintage_that_saw_it(whole, tmp_path):
    found = forecast(UNSEEN, Settings(pretrained=whole.folder))
    years = pd.Series(UNSEEN.index.year, UNSEEN.index, float)
    pd.testing.assert_series_equal(
        found.vintages, years.where(years >= 2016), check_names=False, check_freq=False
    )
    alone = walk_forward(UNSEEN, pretrained=None)
    pd.testing.assert_frame_equal(found.lines[:"2015"], alone[:"2015"], check_exact=True, check_freq=False)

    # Without its last vintage, the folder gives the same forecasts up to that year, and others in it.
    folder = shutil.copytree(whole.folder, tmp_path / "older")
    manifest = json.loads((folder / "vintages.json").read_text())
    del manifest["vintages"]["2018"]
    (folder / "vintages.json").write_text(json.dumps(manifest))
    older = forecast(UNSEEN, Settings(pretrained=folder))
    assert (older.lines != found.lines).any(axis=1)[125:].idxmax() == pd.Timestamp("2018-01-01")
    assert older.vintages.iloc[-1] == 2017


def test_a_folder_that_has_been_harmed_is_refused(whole, tmp_path):
    folder = shutil.copytree(whole.folder, tmp_path / "harmed")
    (folder / "2016.safetensors").write_bytes(b"")
    for manifest, message in ((None, "has changed"), ('{"format": 2}', "later release"), ("{", "damaged")):
        if manifest:
            (folder / "vintages.json").write_text(manifest)
        with pytest.raises(InputError, match=message):
            walk_forward(UNSEEN[:300], pretrained=folder)


def test_the_bundled_vintages_are_small_whole_and_credited():
    vintages = Vintages.read(BUNDLED_FOLDER)
    assert sum(path.stat().st_size for path in BUNDLED_FOLDER.iterdir()) < 5e6
    assert all(np.isfinite(vintages.weights(year)).all() for year in range(2003, 2025))
    assert "dieperdev" in vintages.manifest.credit and vintages.manifest.command.startswith(
        "lstm-signals pretrain"
    )


def test_on_noise_the_return_and_the_volatility_lose_trust_and_come_to_no_harm():
    bars, _ = planted_bars("none", 3000, seed=5)
    found, actual = forecast(bars, Settings(refit=500)), np.log(bars.close).diff().shift(-1)
    ours, plain = ((actual - one.expected_return).pow(2).mean() for one in (found.lines, found.no_network))
    assert ours < 1.003 * plain
    alone = walk_forward(bars, refit=500, pretrained=None)
    departure = np.log(found.lines.volatility / alone.volatility).dropna().abs()
    assert departure[-500:].mean() < 0.5 * departure[:100].mean()


@pytest.mark.parametrize("columns", [slice(None), ["close"]], ids=["whole bars", "closes alone"])
@pytest.mark.parametrize("horizon", [1, 5])
def test_the_bundled_vintages_forecast_real_stocks_better_than_the_baseline(data, columns, horizon):
    gains = []
    for name in ("IBM", "KO", "NKE", "WMT"):
        bars = load_prices(load_prices(csv=data / "universe" / f"{name}.csv")[columns])
        found = forecast(bars, Settings(horizon=horizon, refit=3000))
        actual = np.log(bars.close).diff(horizon).shift(-horizon)
        ours, plain = (
            np.log(one.volatility**2) + ((actual - one.expected_return) / one.volatility) ** 2
            for one in (found.lines, found.no_network)
        )
        gains.append((plain - ours)["2005":].mean())
    assert np.mean(gains) > 0.005
