"""The settings of the commands and servers. `ringtrue.settings` has those of the detector."""

import re
from base64 import b64decode
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from ringtrue.settings import Settings
from ringtrue.wire.keys import DEFAULT_NAMESPACE, DEFAULT_PARTITIONS, DEFAULT_REDIS_URL

_LOOPBACK_NETWORKS = ("127.0.0.0/8", "::1")
_BASE64 = "[A-Za-z0-9+/]"
_WEBHOOK_SECRET = rf"(whsec_)?({_BASE64}{{4}}){{4,}}({_BASE64}{{2,3}}=*)?"
_AUDIOHOOK_SECRET = r"([A-Za-z0-9+/]{4}){5,}[A-Za-z0-9+/]{2}(==|[A-Za-z0-9+/][A-Za-z0-9+/=])"
_WEBHOOK_SECRETS = rf"^({_WEBHOOK_SECRET}([\s,]+{_WEBHOOK_SECRET})?)?$"


class LogSettings(Settings, frozen=True):
    log_level: Literal["info", "warning", "error"] = "warning"
    """info adds a line for each event and each rejected entry, with its call id."""

    log_file: Path | None = None
    """A file to append the log to, as JSON lines. Default: standard error."""


class OutputSettings(Settings, frozen=True):
    json_lines: bool = Field(default=False, alias="json")
    """Print one JSON object a line, and nothing else, on standard output."""


class RawSettings(Settings, frozen=True):
    raw_format: str | None = None
    """The format of files with no header, such as ulaw, gsm or sln16. Default: by their suffix."""


class SideSettings(RawSettings, frozen=True):
    side: str | None = None
    """The side of a stereo file to use: left, right, or a number. Default: each that differs."""


class SkipSettings(Settings, frozen=True):
    skip_seconds: float = Field(default=0, ge=0, le=86_400)
    """Leave out the start of each recording, such as a greeting. Times still count from 0."""


class LabelSettings(RawSettings, frozen=True):
    side: str | None = None
    """The side of stereo files that labels are about: left, right, or a number. A column wins."""


class PlotSettings(Settings, frozen=True):
    plot: Path | None = None
    """Draw each call's speech, P(spoof), thresholds and decisions into this .png, .svg or .pdf."""


class WorkerSettings(Settings, frozen=True):
    jobs: int | None = Field(default=None, ge=1)
    """How many processes score at once. Default: one a core."""

    ray_address: str | None = None
    """Score on this running Ray cluster, as HOST:PORT, instead of on this machine."""


class StudySettings(WorkerSettings, frozen=True):
    channel: list[str] | None = None
    """A channel such as clean, mulaw or speex:q=4,loss=20%. Repeat it for several."""

    cache_dir: Path | None = None
    """Where scores are kept, so that a run resumes. Default: the user's cache."""


class ThresholdSettings(Settings, frozen=True):
    theta_bonafide: float = Field(default=0.5, ge=0.5, lt=1)
    """The least θ for bonafide to store: a margin for synthesisers that the data lacks."""

    false_alarms: str | None = None
    """The share of genuine calls that may be accused, such as 1%. Sets only the spoof threshold."""

    confidence: str = "95%"
    """How sure that budget is to hold."""


class EvaluationSettings(Settings, frozen=True):
    eer_channel: list[str] | None = None
    """A further channel, for its EER alone, at under half the cost. `paper` is the paper's grid."""

    calibration_data: list[Path] | None = None
    """Data to fit calibrators on. Default: cross-validation by speaker."""

    join: bool = False
    """Join each speaker's short clips into calls that fill the window."""

    whole_calls: bool = False
    """Instead, follow each recording to its end under the calibration, as a live call would be."""

    join_seconds: float | None = Field(default=None, gt=0)
    """Instead, join clips into calls this long, and into calls that switch to a synthetic voice."""

    by: list[str] | None = None
    """Break whole calls down by this column of the CSV, such as system. Repeat it for several."""

    least_speech: float = Field(default=0, ge=0)
    """Count only whole calls with this many seconds of speech, as received."""

    scores: Path | None = None
    """An ASVspoof score file, in which higher means bona fide: print its EER, and nothing more."""


class RedisSettings(Settings, frozen=True):
    redis: str | None = Field(default=None, repr=False)
    """The Redis URL. Default: the private server that `ringtrue up` starts."""

    namespace: str = Field(default=DEFAULT_NAMESPACE, pattern=r"^[\w.:-]{1,64}$")
    """The word that all keys start with."""

    @property
    def url(self) -> str:
        return self.redis or DEFAULT_REDIS_URL


class ClusterSettings(Settings, frozen=True):
    partitions: int = Field(default=DEFAULT_PARTITIONS, ge=1, le=1024)
    """How many audio streams there are. Fixed once a namespace has been used."""

    backbone_replicas: int | None = Field(default=None, ge=1)
    """Default: one a GPU, else one a core up to four."""

    decider_replicas: int = Field(default=1, ge=1)
    """How many processes share the partitions."""

    max_backbone_replicas: int | None = Field(default=None, ge=1)
    """Scale backbones up to this many, on queued work. Default: no scaling."""

    max_decider_replicas: int | None = Field(default=None, ge=1)
    """Scale deciders up to this many, on calls and lag. Default: no scaling."""

    shrink_after_seconds: float = Field(default=60, ge=0)
    """How long replicas must be spare before scaling removes them."""

    calls_a_decider: float = Field(default=150, ge=1)
    """The load, in always-speaking calls, above which scaling adds a decider."""

    capacity: float | None = Field(default=None, ge=1)
    """Always-speaking calls that the cluster can follow. Default: estimated at start-up."""

    max_open_calls: int = Field(default=20_000, ge=1)
    """For each decider. Further calls are closed at once, as overloaded."""

    replica_metrics_port: int | None = Field(default=None, ge=1, le=65_000)
    """Each replica serves its own metrics on the first free port from this one. Default: none."""

    keep_decisions_hours: float = Field(default=24, gt=0, le=87_600)
    """How long decisions stay in Redis."""

    keep_unread_hours: float = Field(default=168, gt=0, le=87_600)
    """How long they stay while a consumer group has not read and acknowledged them."""

    reorder_ms: int = Field(default=200, ge=0, le=10_000)
    """How long a call waits for a late chunk."""

    idle_seconds: float = Field(default=600, gt=0, le=86_400)
    """How long a call may send nothing before it is closed."""


class HttpSettings(Settings, frozen=True):
    host: str = "127.0.0.1"
    """The address to listen on. Off loopback, a gateway needs a token."""

    port: int = Field(default=8000, ge=0, le=65_535)
    """The HTTP port. 0 picks a free one."""


class GatewaySettings(Settings, frozen=True, str_strip_whitespace=True):
    api_token: str | None = Field(default=None, repr=False)
    """A secret to send audio and get verdicts, but not the history. Give secrets as variables."""

    tokens: list[str] | None = Field(default=None, repr=False)
    """NAME:SCOPES:SECRET, with send, list, read or review joined by +. Repeat for several."""

    twilio_auth_token: str | None = Field(default=None, repr=False)
    """The Twilio account's auth token, to check its signature with."""

    audiohook_api_key: str | None = Field(default=None, repr=False)
    """The API key that Genesys AudioHook sends."""

    audiohook_secret: str | None = Field(default=None, repr=False)
    """The client secret that it signs with, in base64. To rotate, give two, with a space."""

    public_url: str | None = Field(
        default=None, pattern=r"^((https?|wss?)://[\w.:\[\]-]+(/\S*)?)?$"
    )
    """The address that Twilio or Genesys connects to, such as wss://calls.example.com."""

    audiosocket_port: int | None = Field(default=None, ge=1, le=65_535)
    """Take Asterisk's AudioSocket on this port. Default: off."""

    audiosocket_allow: list[str] | None = None
    """An address or network that may use it. Repeat it for several. Default: loopback."""

    siprec_port: int | None = Field(default=None, ge=1, le=65_535)
    """Take SIPREC on this port, over UDP and TCP. Default: off."""

    siprec_allow: list[str] | None = None
    """An address or network that may use SIPREC. Repeat it for several. Default: loopback."""

    siprec_caller: Literal["first", "second"] = "first"
    """Which participant in SIPREC's metadata is the voice to judge."""

    siprec_call_id: str = Field(default="header:Call-ID", pattern=r"^(header|metadata):\S+$")
    """Where a SIPREC call's id is: header:NAME or metadata:NAME."""

    siprec_address: str | None = None
    """The IP address to give SIPREC clients, if NAT hides it. Default: the one they reached."""

    siprec_media_ports: str = Field(default="16384-32767", pattern=r"^[0-9]{1,5}-[0-9]{1,5}$")
    """The UDP ports for SIPREC's media. A call takes four."""

    siprec_media_seconds: float = Field(default=60, gt=0)
    """How long a SIPREC call that is not on hold may send no media."""

    siprec_latch: bool = False
    """Take each stream from the first allowed address that sends it, whatever the SDP says."""

    siprec_tls_port: int | None = Field(default=None, ge=1, le=65_535)
    """Take SIPREC over TLS on this port. Default: off."""

    siprec_tls_cert: Path | None = None
    """Its certificate chain, as a PEM file."""

    siprec_tls_key: Path | None = None
    """Its private key, if that is in another file."""

    siprec_tls_ca: Path | None = None
    """Require SIPREC clients to show a certificate from an authority in this PEM file."""

    webhook_url: str | None = Field(default=None, pattern=r"^(https?://[^\s/]+\S*)?$", repr=False)
    """Post every event to this address."""

    webhook_secret: str | None = Field(default=None, pattern=_WEBHOOK_SECRETS, repr=False)
    """To sign webhooks with: whsec_ and then base64. To rotate, give two, with a space."""

    max_connections: int = Field(default=2000, ge=1)
    """Sockets that carry audio, at once."""

    socket_idle_seconds: float = Field(default=600, gt=0)
    """How long a socket may send nothing."""

    drain_seconds: float = Field(default=20, ge=0)
    """On being stopped, how long to wait for open sockets to end."""

    @field_validator("audiosocket_allow", "siprec_allow")
    @classmethod
    def _are_networks(cls, given: list[str] | None) -> list[str] | None:
        parts = (part.strip() for each in given or () for part in each.split(","))
        return [str(ip_network(part, strict=False)) for part in parts if part]

    @field_validator("audiohook_secret")
    @classmethod
    def _are_keys(cls, given: str | None) -> str | None:
        if not all(re.fullmatch(_AUDIOHOOK_SECRET, each) for each in (given or "").split()):
            raise ValueError(
                "should be 16 bytes or more in base64, as from openssl rand -base64 32"
            )
        return given

    @field_validator("siprec_address")
    @classmethod
    def _is_an_address(cls, given: str | None) -> str | None:
        return given and str(ip_address(given))

    @field_validator("siprec_media_ports")
    @classmethod
    def _has_room_for_a_call(cls, given: str) -> str:
        first, last = map(int, given.split("-"))
        if not 0 < first + first % 2 <= last - 3 <= 65_532:
            raise ValueError("should be FIRST-LAST, with four ports or more from an even one")
        return given

    @property
    def audiohook_secrets(self) -> list[bytes]:
        return list(map(b64decode, (self.audiohook_secret or "").split()))

    @property
    def has_siprec(self) -> bool:
        return bool(self.siprec_port or self.siprec_tls_port)

    @property
    def siprec_port_range(self) -> range:
        first, last = map(int, self.siprec_media_ports.split("-"))
        return range(first, last + 1)

    @property
    def siprec_networks(self) -> list[IPv4Network | IPv6Network]:
        return list(map(ip_network, self.siprec_allow or _LOOPBACK_NETWORKS))

    @property
    def webhook_secrets(self) -> list[str]:
        return (self.webhook_secret or "").replace(",", " ").split()

    @property
    def audiosocket_networks(self) -> list[IPv4Network | IPv6Network]:
        return list(map(ip_network, self.audiosocket_allow or _LOOPBACK_NETWORKS))


class PlaySettings(SideSettings, frozen=True):
    speed: float = Field(default=1, ge=0)
    """1 is real time; 0 sends at once. No call gets more than 55 s ahead."""

    concurrency: int = Field(default=20, ge=1)
    """How many calls are open at once."""

    timeout: float = Field(default=180, gt=0)
    """Seconds to wait for a call to close after its last audio."""
