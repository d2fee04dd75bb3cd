"""Builds the project's Containerfile from this checkout with buildah.

An image is named after its content, so an unchanged checkout builds nothing. Layers are cached for all checkouts.
"""

import ast
import hashlib
import os
import shutil
import ssl
import sys
import tempfile
from pathlib import Path

from lab import namespaces
from lab.commands import Arg, LabError, in_parallel, run
from lab.downloads import debian
from lab.downloads.cache import cached, locked
from lab.images import archives
from lab.images.archives import Image
from lab.paths import CACHE, CHECKOUT
from lab.progress import step

# What the public base also has (some wheels need libstdc++), and what the Containerfile would fetch.
_BASE_PACKAGES = "python3,python3-venv,libstdc++6,pci.ids,busybox,binutils"
_BASE_TAG = f"bookworm-slim-{hashlib.sha256(_BASE_PACKAGES.encode()).hexdigest()[:8]}"
LOCAL_BASE = f"lab.local/python:{_BASE_TAG}"
_BUILD_FILES = ("Containerfile", "requirements.txt", "lab/images/minimal_root.py")
_ARCHIVES = CACHE / "images"
_ARCHIVES_KEPT = 6
_PIP_SETTINGS = ("index-url", "trusted-host", "proxy", "default-timeout")


def for_lab() -> Image:
    """The image, on a base made here from Debian's packages, so that no image registry is needed."""
    with tempfile.TemporaryDirectory() as folder:
        context = Path(folder)
        tag = _fill_context(context)
        image = Image(f"lab.local/devwarden:{tag}", _ARCHIVES / f"{tag}.tar")
        with locked("buildah"):
            if not image.archive.exists():
                _build_archive(context, image)
            image.archive.touch()
            for old in sorted(_ARCHIVES.glob("*.tar"), key=os.path.getmtime)[:-_ARCHIVES_KEPT]:
                old.unlink()
    return image


def for_release(name: str, base: str | None) -> None:
    """Builds into the user's own image store, with the first builder found. None means the Containerfile's base."""
    builder = next(filter(shutil.which, ("buildah", "podman", "docker")), None)
    if not builder:
        raise LabError("building an image needs buildah, podman or docker; install one of them")
    with tempfile.TemporaryDirectory() as folder, step(f"building {name} with {builder}"):
        _fill_context(Path(folder))
        run(builder, "build", *_build_arguments(Path(folder), name, base))


def _build_archive(context: Path, image: Image) -> None:
    in_parallel(lambda: debian.require({"buildah": "buildah"}), base_archive)
    with step(f"building {image.name}"):
        if LOCAL_BASE not in _buildah("images", "--format={{.Name}}:{{.Tag}}").split():
            _buildah("pull", f"docker-archive:{base_archive()}")
        options = ("--layers", "--isolation=chroot", "--pull-never")
        _buildah("build", *options, *_build_arguments(context, image.name, LOCAL_BASE))
        _ARCHIVES.mkdir(exist_ok=True)
        unfinished = _ARCHIVES / "unfinished"
        unfinished.unlink(missing_ok=True)
        _buildah("push", image.name, f"docker-archive:{unfinished}:{image.name}")
        unfinished.rename(image.archive)


def base_archive() -> Path:
    """LOCAL_BASE, which the lab's image is built from."""

    def fill(folder: Path) -> None:
        debian.require({"mmdebstrap": "mmdebstrap"})
        if not Path("/usr/share/keyrings/debian-archive-keyring.gpg").exists():
            debian.require({"debian-archive-keyring": "debian-archive-keyring"})
        unwanted = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")]
        options = ["--variant=essential", f"--include={_BASE_PACKAGES}", "--dpkgopt=force-unsafe-io"]
        options.append("--dpkgopt=path-include=/usr/share/doc/*/copyright")
        options.append("--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr")  # Or usrmerge would bring all of Perl.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            os.chmod(scratch, 0o755)  # apt downloads as a user of its own.
            command = ["mmdebstrap", *unwanted, *options, "bookworm", str(folder / "layer.tar")]
            run(*namespaces.TIED_SANDBOX, "env", f"TMPDIR={scratch}", *command)
        archives.wrap(folder, LOCAL_BASE, {})

    return cached(f"image-base-{_BASE_TAG}", f"making {LOCAL_BASE} from Debian's packages", fill) / "image.tar"


def _fill_context(context: Path) -> str:
    """Puts all that the build reads in the folder, and returns a hash of it."""
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={context / 'dist'}", cwd=CHECKOUT)
    for name in _BUILD_FILES:
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(CHECKOUT / name, context / name)
    digest = hashlib.sha256(LOCAL_BASE.encode())
    for file in sorted(path for path in context.rglob("*") if path.is_file()):
        file.chmod(0o644)  # The mode is part of a layer's cache key.
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def _build_arguments(context: Path, name: str, base: str | None) -> list[str]:
    arguments = [f"--file={context}/Containerfile", f"--tag={name}", *_pip_secrets(context)]
    return [*arguments, *([f"--build-arg=BASE={base}"] if base else []), str(context)]


def _pip_secrets(context: Path) -> list[str]:
    """Lends the build this machine's package index and CA. Its other pip settings name files that are not there."""
    lines = run(sys.executable, "-m", "pip", "config", "list", check=False).stdout.splitlines()
    pairs = sorted((line.split("=", 1) for line in lines), key=lambda pair: pair[0].startswith(":env:"))
    settings = {key.rpartition(".")[2]: ast.literal_eval(value) for key, value in pairs}
    lent = {key: value for key, value in settings.items() if key in _PIP_SETTINGS}
    secrets = [f"--secret=id=pip-conf,src={context}/pip.conf"]
    if bundle := settings.get("cert") or ssl.get_default_verify_paths().cafile:
        lent["cert"] = "/run/secrets/pip-ca"
        secrets.append(f"--secret=id=pip-ca,src={bundle}")
    (context / "pip.conf").write_text("[global]\n" + "".join(f"{key} = {value}\n" for key, value in lent.items()))
    return secrets


def _buildah(*args: Arg) -> str:
    store = (f"--root={CACHE}/buildah/layers", f"--runroot={CACHE}/buildah/run")
    return run(*namespaces.TIED_SANDBOX, "buildah", *store, *args).stdout
