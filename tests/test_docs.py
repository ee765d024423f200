"""The manual's examples run, its links lead somewhere, and its table of settings is current."""

import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest

from lstm_signals.cli import main
from lstm_signals.cli.options import describe, parse
from lstm_signals.settings import GROUPS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SETTINGS = ROOT / "docs" / "settings.md"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def settings_page():
    text = SETTINGS.read_text(encoding="utf-8").split("\n## ")[0]
    for group in GROUPS:
        text += f"\n## {group.__doc__}\n\n| Setting | Meaning |\n|---|---|\n"
        for name, field in group.model_fields.items():
            text += "| `{}` | {} |\n".format(name, describe(field).replace("|", "\\|"))
    return text


def test_the_table_of_settings_is_current():
    assert SETTINGS.read_text(encoding="utf-8") == settings_page(), "run python tests/test_docs.py"


@every_page
def test_examples_run(page, tmp_path, monkeypatch, home):
    """A command that needs Yahoo or the reader's own files has only its flags checked."""
    for examples in ("strategies", "models"):
        shutil.copytree(ROOT / examples, tmp_path / examples)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", script := types.ModuleType("example"))
    for language, code in re.findall(
        r"```(python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    ):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(script))
            continue
        code = code.replace("python -m lstm_signals.", "lstm-signals ").replace("\\\n", "")
        for line in re.findall(r"^(?:\.venv/bin/)?lstm-signals (.*)", code, re.MULTILINE):
            arguments = shlex.split(line, comments=True)
            if "--demo" in arguments or arguments[0] == "cache":
                assert main(arguments) == 0, line
            elif "--config" not in arguments:
                assert parse(arguments)[1].command == arguments[0]


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


if __name__ == "__main__":
    SETTINGS.write_text(settings_page(), encoding="utf-8")
