"""Makes a virtual environment for each Python, with the same packages from Debian in both."""
import shutil
import subprocess
import tempfile
from pathlib import Path

DEBIAN_SITE = "usr/lib/python3/dist-packages"


def unpack(names, folder):
    """Fetches the packages that are not there yet, and gives their site folder. Nothing is installed on the system."""
    marks = folder / "unpacked"
    marks.mkdir(parents=True, exist_ok=True)
    missing = sorted(name for name in names if not (marks / name).exists())
    if not missing:
        return folder / DEBIAN_SITE
    with tempfile.TemporaryDirectory() as downloads:
        packages = [f"python3-{name}" for name in missing]
        subprocess.run(["apt-get", "download", "-qq", *packages], cwd=downloads, check=True)
        for archive in Path(downloads).iterdir():
            subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
    # Without their optional accelerators, both Pythons run the same code.
    for extension in list(folder.rglob("*.so")):
        extension.unlink()
    for name in missing:
        (marks / name).touch()
    return folder / DEBIAN_SITE


def make_environment(python, folder, site):
    """Gives the new environment's program."""
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    own_site = folder / "lib/python3.11/site-packages"
    own_site.rmdir()
    own_site.symlink_to(site)
    return folder / "bin/python"
