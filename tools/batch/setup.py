"""The cudah264 package is on no index, where its name could be anyone's. So it is required by its place."""

from pathlib import Path

from setuptools import setup

checkout = Path(__file__).resolve().parents[2]
if not (checkout / "python" / "cudah264").is_dir():
    raise SystemExit("cudah264-batch is built from a whole checkout: pip install ./tools/batch")

setup(install_requires=[f"cudah264 @ {checkout.as_uri()}", "ray>=2.61", "tqdm>=4.64"])
