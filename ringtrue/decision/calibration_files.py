"""Finds, reads and writes calibrations."""

from pathlib import Path

from pydantic import ValidationError

from ringtrue.decision.calibration import Calibration
from ringtrue.errors import RingtrueError, explain

_SHIPPED = Path(__file__).parent.parent / "calibrations"
_MAX_BYTES = 64 << 20


def named_calibrations(backbone: str, folder: Path | None = None) -> dict[str, Calibration]:
    """The calibrations shipped for a backbone and those in the user's folder, by name."""
    named = {path.stem: read_calibration(path) for path in (_SHIPPED / backbone).glob("*.json")}
    if folder is None:
        return named
    if not folder.is_dir():
        raise RingtrueError(f"There is no folder {folder}. Check --calibration-dir.")
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*.json")):
        calibration = read_calibration(path)
        if calibration.backbone.partition("@")[0] != backbone:
            continue
        if (twin := found.setdefault(calibration.name, path)) != path:
            raise RingtrueError(
                f"{twin} and {path} are both named '{calibration.name}'. Remove or rename one."
            )
        named[calibration.name] = calibration
    return named


def read_calibration(path: Path) -> Calibration:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return Calibration.model_validate_json(file.read(_MAX_BYTES))
    except OSError as error:
        raise RingtrueError(f"Cannot read the calibration {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, ValidationError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else "it is not UTF-8 text"
        raise RingtrueError(
            f"{path} is not a calibration that this version reads ({cause}). "
            "Give a file written by `ringtrue calibrate`."
        ) from error


def write_calibration(calibration: Calibration, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(calibration.model_dump_json(indent=1) + "\n", encoding="utf-8")
    draft.replace(path)
