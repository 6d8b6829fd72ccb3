"""`ringtrue send`."""

from typing import TYPE_CHECKING

from rich.text import Text

from ringtrue.errors import RingtrueError
from ringtrue.settings import Settings
from ringtrue_services.cli.arguments import FileNames, Files, heading_of
from ringtrue_services.cli.output import out, print_json, printable, probability, styled_verdict
from ringtrue_services.settings import OutputSettings, PlaySettings, RedisSettings

if TYPE_CHECKING:
    from ringtrue.recordings.sides import Side
    from ringtrue.wire.event import Event


class CallSettings(Settings, frozen=True):
    calibration: str | None = None
    """A calibration that the cluster has loaded, by name or file. Default: the cluster's."""


def send(
    names: FileNames,
    output: OutputSettings,
    store: RedisSettings,
    playing: PlaySettings,
    call: CallSettings,
) -> None:
    """Play files into a running cluster as live calls, and print their events."""
    import asyncio
    from pathlib import Path

    from ringtrue.engine.calibration import read_calibration
    from ringtrue_services.player import Player

    def show(name: str, side: "Side", event: "Event") -> None:
        if own and event.calibration != own.label:
            raise RingtrueError(
                f"the cluster has not loaded {call.calibration}; "
                "start it with that file as --calibration or in --calibration-dir"
            )
        if output.json_lines:
            print_json(heading_of(name, side) | event.model_dump())
        else:
            out.print(_describe(name, side, event), soft_wrap=True)

    path = Path(call.calibration or "")
    own = read_calibration(path) if path.is_file() else None
    calibration = own.name if own else call.calibration
    files = Files(names, playing.side, output.json_lines, playing.raw_format)
    sides = [(name, side) for name, side, _ in files.each_side(lambda side: None)]
    asyncio.run(Player(store, playing, calibration, show, files.report).play(sides))
    files.exit_if_any_failed()


def _describe(name: str, side: "Side", event: "Event") -> Text:
    verdict = styled_verdict(event.verdict)
    verdict.align("left", 10)
    return Text.assemble(
        f"{event.audio_seconds:6.2f} s  {event.event:<9} ",
        verdict,
        f"{event.reason:<10} P(spoof) {probability(event.p_spoof):<5}  {printable(name)}",
        "" if side.name == "mono" else f" ({side.name})",
    )
