import pytest

from lstm_signals import InputError, Settings
from lstm_signals.settings import PRESETS


@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_settings_survive_a_trip_through_toml(tmp_path, preset):
    settings = Settings(preset=preset, refit=7, param={"a b": 1.5}, start="2020-02-03", sma_cross=[3, 9])
    (tmp_path / "s.toml").write_text(settings.to_toml())
    assert Settings.from_toml(tmp_path / "s.toml").model_dump() == settings.model_dump()


def test_a_new_preset_overrides_the_values_that_a_run_saved(tmp_path):
    (tmp_path / "s.toml").write_text(Settings(preset="short-64", refit="month", cash=5).to_toml())
    changed = Settings.from_toml(tmp_path / "s.toml").replace(preset="deep-4x50", epochs=3)
    assert changed.model_dump() == Settings(preset="deep-4x50", epochs=3, cash=5).model_dump()


def test_choosing_a_schedule_clears_the_presets():
    assert Settings(preset="short-64", holdout="2020-01-01").train_fraction is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"warmup": 3}, "Did you mean 'warm_up'"),
        ({"cash": float("nan")}, "cash cannot be nan"),
        ({"layers": ["dense:4", "lstm:4"]}, "LSTM layers come first"),
        ({"refit": "week", "holdout": "2020-01-01"}, "not both"),
        ({"patience": 3}, "needs validation_fraction"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(InputError, match=message):
        Settings(**values)
