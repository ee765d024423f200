"""`make install-check`: install into empty environments and run the demo there.

A wheel goes beside the lowest versions that we support, which are Colab's, on the first Python named. A git
URL goes beside the highest, on each.
"""

import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED_WITH_THE_HOST = (
    "numpy",
    "pandas",
    "plotly",
    "pyarrow",
    "rich",
    "scikit-learn",
    "tenacity",
    "tensorflow",
)


def lowest():
    bounds = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = [bound.split(",")[0].replace(">=", "==") for bound in bounds]
    return [f"{pin}.*" for pin in pins if pin.split("==")[0] in SHARED_WITH_THE_HOST]


def check(python, requirements, label):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-m", "venv", "venv"], cwd=folder, check=True)
        own = Path(folder, "venv", "Scripts" if sys.platform == "win32" else "bin", "python")
        subprocess.run([own, "-m", "pip", "install", "--quiet", *requirements], cwd=folder, check=True)
        demo = [own, "-m", "lstm_signals.backtest", "--demo", "--no-cache"]
        subprocess.run(demo, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        for page in ("report.html", "tearsheet.html"):
            assert Path(folder, "reports", "NASDAQ", page).stat().st_size > 100_000
    print(f"{python}, with the {label} versions: the demo wrote its pages", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as wheels:
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", wheels, ROOT], check=True
        )
        (wheel,) = Path(wheels).glob("*.whl")
        vintages = {path.name for path in ROOT.glob("src/**/pretrained/daily/*")}
        assert len(vintages) > 20 and vintages <= {
            Path(name).name for name in zipfile.ZipFile(wheel).namelist()
        }
        check(sys.argv[1], [wheel, *lowest()], "lowest")
        for python in sys.argv[1:]:
            check(python, [f"git+{ROOT.as_uri()}"], "highest")
