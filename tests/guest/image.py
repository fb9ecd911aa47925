"""The guest's kernel and root file system, from Debian's packages and PyPI's wheels."""

import hashlib
import os
import re
import shutil
import sys
import tomllib

from packaging.requirements import Requirement
from support import PROJECT, need, run

COMPILER = "aarch64-linux-gnu-gcc"
PACKAGES = ("busybox-static", "python3", "libstdc++6", "libgomp1")
SLOW_SECONDS = 600


def _requirements():
    lists = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["hwcount"]
    listed = sorted(lists["dependencies"]["always"] + lists["dependencies"]["with-gil"])
    requirements = []
    for wanted in map(Requirement, listed):
        applies = not wanted.marker or wanted.marker.evaluate({"platform_machine": "aarch64"})
        # pandas would double the image, and nothing in the guest asks for a DataFrame.
        if applies and wanted.name != "pandas":
            requirements.append(f"{wanted.name}{wanted.specifier}")
    return requirements


def _python_of(root):
    return next(root.glob("usr/lib/python3.*")).name


def _compile_python(python, *folders):
    """Importing from source takes three times as long under emulation."""
    options = ("-qf", "-j0", "--invalidation-mode=unchecked-hash")
    run(need(python), "-m", "compileall", *options, *folders, check=False, timeout=SLOW_SECONDS)


def archive(folder):
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    target = folder.with_suffix(".cpio")
    run(need("cpio"), "-o", "-H", "newc", "--quiet", "-O", target, input=names, cwd=folder)
    return target


def _unpack_debian(folder):
    for part in ("apt/lists/partial", "apt/archives/partial", "extra", "root"):
        (folder / part).mkdir(parents=True)
    (folder / "apt/status").touch()
    apt = [
        "-oAPT::Architecture=arm64",
        "-oAPT::Architectures=arm64",
        "-oDebug::NoLocking=1",
        f"-oDir::State::Lists={folder}/apt/lists",
        f"-oDir::State::status={folder}/apt/status",
        f"-oDir::Cache={folder}/apt",
        "-oDir::Cache::archives=archives",
    ]

    def get(*words, **options):
        run(need("apt-get"), "-qq", *apt, *words, timeout=SLOW_SECONDS, **options)

    get("update")
    get("--download-only", "--no-install-recommends", "install", *PACKAGES)
    for package in folder.glob("apt/archives/*.deb"):
        run("dpkg-deb", "-x", package, folder / "root")
    shutil.rmtree(folder / "root/usr/share")
    depends = run("apt-cache", *apt, "depends", "linux-image-cloud-arm64").stdout
    kernel = re.search(r"Depends: (linux-image\S+)", depends)[1]
    get("download", kernel, f"lib{_python_of(folder / 'root')}-dev", cwd=folder / "extra")
    for package in folder.glob("extra/*.deb"):
        run("dpkg-deb", "-x", package, folder / "extra")


def base():
    """Returns the folder with what does not depend on hwcount's code. It is kept between runs."""
    key = hashlib.sha256(repr((PACKAGES, _requirements())).encode()).hexdigest()[:12]
    folder = PROJECT / "build" / f"guest-{key}"
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        _unpack_debian(folder)
        root = folder / "root"
        python = _python_of(root)
        run(
            *(sys.executable, "-m", "pip", "install", "--target", root / "site", "--no-compile"),
            *("--only-binary=:all:", "--python-version", python.removeprefix("python")),
            *("--platform=manylinux2014_aarch64", "--platform=manylinux_2_28_aarch64"),
            *_requirements(),
            timeout=SLOW_SECONDS,
        )
        _compile_python(python, root / "usr/lib" / python, root / "site")
        archive(root)
        (folder / "done").touch()
    return folder


def cross_build(base_folder):
    """Returns the archive of a root with hwcount in /site. Only changed C is compiled again."""
    folder = base_folder / "product"
    for stale in folder.rglob("*.py"):
        stale.unlink()
    python, include = _python_of(base_folder / "root"), base_folder / "extra/usr/include"
    tools = {
        "CC": need(COMPILER),
        "LDSHARED": f"{COMPILER} -shared",
        "CFLAGS": f"-Wall -Wextra -Werror -I{include / python} -idirafter {include}",
    }
    site = folder / "root/site"
    places = (f"--build-lib={site}", f"--build-temp={folder}")
    command = (sys.executable, "setup.py", "build", *places)
    run(*command, cwd=PROJECT, env=os.environ | tools, timeout=SLOW_SECONDS)
    _compile_python(python, site)
    return archive(folder / "root")
