"""A snapshot: a project's results in one read-only ZIP file, which is read in place and never unpacked."""

import io
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NoReturn

import msgspec

from offlens import __version__
from offlens.common.errors import InputError
from offlens.common.files import write_atomically
from offlens.common.progress import Progress
from offlens.model.projection import Projection
from offlens.store.project import MOST_BYTES, RESULTS, Project, Results

SUFFIX = ".offlens"
FORMAT = 1
_KIND = "offlens snapshot"
_MANIFEST = "snapshot.json"
# ZipFile raises the built-in ones for a missing member, and for headers with impossible offsets, names or methods.
_DAMAGE = (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, EOFError, KeyError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class _Header:
    """What every format starts with."""

    kind: str = ""
    format: int = 0
    written_by: str = ""


@dataclass(frozen=True)
class _Manifest:
    sources: dict[str, str]  # the member that holds each file, by the path that the file had
    binaries: dict[str, str]
    ports: dict[int, str]  # by loop id


@dataclass(frozen=True)
class Attachments:
    sources: Mapping[str, bytes]  # by absolute path
    binaries: Mapping[str, bytes]
    ports: Mapping[int, str]


def write_snapshot(path: Path, results: Results, attached: Attachments) -> None:
    """Raises FileExistsError rather than replace a file."""
    sources, binaries = ({file: folder + file for file in files} for folder, files in _folders(attached))
    manifest = vars(_Header(_KIND, FORMAT, __version__)) | vars(_Manifest(sources, binaries, dict(attached.ports)))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
        archive.writestr(RESULTS, results.encoded())
        for folder, files in _folders(attached):
            for file, data in files.items():
                archive.writestr(folder + file, data)
    path.touch(exist_ok=False)
    try:
        write_atomically(path, content.getvalue())
    except BaseException:
        path.unlink()
        raise
    path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o222)


def _folders(attached: Attachments) -> list[tuple[str, Mapping[str, bytes]]]:
    return [("sources", attached.sources), ("binaries", attached.binaries)]


def open_project(path: Path, search_folders: tuple[Path, ...] = ()) -> Project:
    """A file is a snapshot, and anything else a project directory."""
    return Snapshot(path) if path.is_file() else Project(path, search_folders)


class Snapshot(Project):
    """Reads nothing but its own file."""

    @property
    def file(self) -> Path:
        return self.path

    def sources(self, results: Results) -> dict[str, bytes]:
        with self._opened() as (archive, manifest):
            return {file: self._member(archive, member) for file, member in manifest.sources.items()}

    def binaries(self, results: Results) -> dict[str, bytes]:
        with self._opened() as (archive, manifest):
            return {file: self._member(archive, member) for file, member in manifest.binaries.items()}

    def ports(self) -> dict[int, str]:
        with self._opened() as (_, manifest):
            return manifest.ports

    def save(self, results: Results) -> None:
        raise self._read_only()

    def locked(self, progress: Progress) -> NoReturn:
        raise self._read_only()

    def _read_only(self) -> InputError:
        return InputError(
            f"{self.path} is a snapshot, which cannot change. It can be reported on, and remodeled with "
            "--collect=projection. For this, name a folder with --project-dir."
        )

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path} is a truncated or damaged snapshot ({error}). Copy it again from its source.")

    def _foreign(self) -> InputError:
        return InputError(f"{self.path} is not an offlens snapshot. Name a file from --snapshot, or a folder.")

    def _moves(self, projection: Projection) -> dict[str, str]:
        return {}

    def _content(self) -> bytes:
        with self._opened() as (archive, _):
            return self._member(archive, RESULTS)

    def _member(self, archive: zipfile.ZipFile, name: str) -> bytes:
        if archive.getinfo(name).file_size > MOST_BYTES:
            raise InputError(f"{self.path} is refused: its {name} would unpack to more than 2 GiB.")
        return archive.read(name)

    @contextmanager
    def _opened(self) -> Iterator[tuple[zipfile.ZipFile, _Manifest]]:
        with self.path.open("rb") as file:
            if not b"PK\x03\x04".startswith(file.read(4)):
                raise self._foreign()
            try:
                with zipfile.ZipFile(file) as archive:
                    yield archive, self._manifest(archive)
            except _DAMAGE as error:
                raise self._damaged(error) from error

    def _manifest(self, archive: zipfile.ZipFile) -> _Manifest:
        if _MANIFEST not in archive.namelist():
            raise self._foreign()
        text = self._member(archive, _MANIFEST)
        header = msgspec.json.decode(text, type=_Header)
        if header.kind != _KIND:
            raise self._foreign()
        if header.format > FORMAT:
            raise InputError(
                f"{self.path} is a snapshot of format {header.format}, from offlens {header.written_by}; this "
                f"release reads up to {FORMAT}. Upgrade offlens."
            )
        manifest = msgspec.json.decode(text, type=_Manifest)
        links = [member.filename for member in archive.infolist() if stat.S_ISLNK(member.external_attr >> 16)]
        names = [*archive.namelist(), *manifest.sources.values(), *manifest.binaries.values()]
        if outside := [*links, *filter(_leads_outside, names)]:
            raise InputError(
                f"{self.path} is refused: its path {outside[0]!r} leads outside the snapshot. offlens writes no such "
                "file, so do not unpack it."
            )
        return manifest


def _leads_outside(name: str) -> bool:
    path = PureWindowsPath(name)  # takes either slash as a separator, as some unpackers do
    return bool(path.anchor) or ".." in path.parts
