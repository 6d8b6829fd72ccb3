"""The files that are generated, and what each must hold."""

from pathlib import Path
from textwrap import indent

from monitoring.dashboard import dashboard_json

_HERE = Path(__file__).parent
_RULE = """\
# Written by `make monitoring`, from monitoring/alerts.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ringtrue
spec:
"""


def outputs() -> dict[Path, str]:
    alerts = (_HERE / "alerts.yml").read_text("utf-8")
    folder = _HERE.parent / "k8s/monitoring"
    return {
        folder / "ringtrue.json": dashboard_json(),
        folder / "prometheus-rule.yaml": _RULE + indent(alerts[alerts.index("groups:") :], "  "),
    }
