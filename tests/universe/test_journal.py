import pytest

from lstm_signals import InputError, Settings
from lstm_signals.universe.search import JOURNAL, Search, search_space


def search(folder):
    settings = Settings(warm_up=126)
    return Search(folder, search_space(settings, False), settings)


def run(one, count):
    for batch in one.batches(count):
        for number, values in batch.items():
            one.record(number, values, number / 10)


@pytest.mark.parametrize("after", [b"", b"\0" * 50, b'{"op_code":4,"x":1}\n'])
def test_finished_trials_survive_a_torn_last_line(tmp_path, after):
    run(search(tmp_path), 3)
    journal = tmp_path / JOURNAL
    journal.write_bytes(journal.read_bytes()[:-40] + after)
    assert list(search(tmp_path).trials()) == [0, 1]
    run(search(tmp_path), 4)
    assert [trial.value for trial in search(tmp_path).trials().values()] == [0, 0.1, 0.2, 0.3]


def test_a_file_that_is_no_journal_is_left_alone(tmp_path):
    (tmp_path / JOURNAL).write_text("my\nnotes\n")
    with pytest.raises(InputError, match="not a journal"):
        search(tmp_path)
    assert (tmp_path / JOURNAL).read_text() == "my\nnotes\n"
