"""`make install-check`: on each Python named, install into an empty environment and run the demo there."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check(python, source):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-m", "venv", "venv"], cwd=folder, check=True)
        own = Path(folder, "venv", "Scripts" if sys.platform == "win32" else "bin", "python")
        subprocess.run([own, "-m", "pip", "install", "--quiet", source], cwd=folder, check=True)
        demo = [own, "-m", "lstm_signals.backtest", "--demo", "--no-cache"]
        subprocess.run(demo, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        for page in ("report.html", "tearsheet.html"):
            assert Path(folder, "reports", "NASDAQ", page).stat().st_size > 100_000
    print(f"{python}, from {source}: the demo wrote its pages", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as wheels:
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", wheels, ROOT], check=True
        )
        for python in sys.argv[1:]:
            for source in (*Path(wheels).glob("*.whl"), f"git+{ROOT.as_uri()}"):
                check(python, source)
