"""`offlens.toml`, which the command line and the language server both read."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import tomli

from offlens.errors import InputError
from offlens_devices.schema import suggestion

FILE_NAME = "offlens.toml"
Accuracy = Literal["low", "medium", "high"]


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    """Paths are relative to the folder of the file."""

    program: tuple[str, ...] = ()
    device: str | None = None
    accuracy: Accuracy | None = None
    on_save: Literal["analyze", "remodel", "off"] | None = None
    build_command: str | tuple[str, ...] = ()
    reset_command: str | tuple[str, ...] = ()
    launcher: str | tuple[str, ...] = ()
    compile_commands: str | None = None
    project_dir: str = ".offlens"
    custom_config: str | tuple[str, ...] = ()
    working_dir: str | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0)] | None = None
    environment: dict[str, str | int] = {}
    parameters: dict[str, object] = {}


def find_root(start: Path) -> Path:
    """The nearest folder, from `start` upwards, that has the file; `start` if none has."""
    return next((folder for folder in (start, *start.parents) if (folder / FILE_NAME).is_file()), start)


def read_settings(root: Path) -> Settings:
    path = root / FILE_NAME
    if not path.is_file():
        return Settings()
    try:
        table = tomli.loads(path.read_text(encoding="utf-8-sig"))
        known = Settings.__struct_encode_fields__
        for key in (key for key in table if key not in known):
            raise InputError(f"{path}: {key} is not a setting.{suggestion(key, known)}")
        return msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path}: {str(error).replace('$.', '')}. docs/configuration.md lists the settings."
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as TOML in UTF-8: {error}. Correct it and save it as UTF-8."
        ) from error
