"""`ringtrue evaluate`, whose flags choose one of three studies. Each has a file here."""

from pathlib import Path
from typing import Annotated

from ringtrue.errors import RingtrueError, require_extra
from ringtrue.settings import DetectorSettings, ModelSettings
from ringtrue_services.cli.arguments import DATA, can_write_in, output_option, runner_of
from ringtrue_services.settings import (
    EvaluationSettings,
    LabelSettings,
    OutputSettings,
    StudySettings,
)

_OUTPUT = output_option("The folder for the report.")


def evaluate(
    data: Annotated[list[Path] | None, DATA] = None,
    folder: Annotated[Path, _OUTPUT] = Path("ringtrue-report"),
    *,
    output: OutputSettings,
    sides: LabelSettings,
    study: StudySettings,
    scope: EvaluationSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
) -> None:
    """Report how fast and how sure the detector is on your recordings, and where it breaks."""
    whole_calls = not scope.scores and (scope.whole_calls or scope.join_seconds)
    if (scope.by or scope.least_speech) and not whole_calls:
        raise RingtrueError("--by and --least-speech apply to --whole-calls and --join-seconds.")
    if scope.scores:
        from ringtrue_services.cli.evaluate.score_file import evaluate_scores

        evaluate_scores(scope.scores, data or [], output.json_lines)
        return
    if not data:
        raise RingtrueError("Give DATA to study, or an ASVspoof score file as --scores.")
    require_extra("report", "The report", "matplotlib", "jinja2")
    if not can_write_in(folder):
        raise RingtrueError(f"Cannot write in {folder}. Give --output a writable folder.")

    from ringtrue.engine.config import choose_model, load_engine
    from ringtrue_services.cli.evaluate.common import study_config
    from ringtrue_services.cli.evaluate.whole_calls import evaluate_whole_calls

    model = choose_model(model, deciding)
    config, runner = study_config(data, sides, study, scope, model, deciding), runner_of(study)
    if whole_calls:
        calibration = config.calibration or load_engine(deciding, model.backbone).default
        evaluate_whole_calls(config, runner, calibration, scope, folder, output.json_lines)
    else:
        from ringtrue_services.cli.evaluate.first_window import evaluate_first_window

        evaluate_first_window(config, runner, folder, output.json_lines)
