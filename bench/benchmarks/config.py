"""One setting of cudah264enc, and what the same setting is called for x264 and x264enc."""

from dataclasses import dataclass, field, replace

PRESETS = (
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow", "placebo",
)  # fmt: skip
SHORTHANDS = {
    "speed-preset": PRESETS,
    "tune": ("zerolatency", "high-quality"),
    "psy-tune": ("psnr", "ssim"),
    "rc-mode": ("cqp", "crf", "cbr", "vbr"),
    "profile": ("constrained-baseline", "baseline", "main", "high", "high-4:4:4"),
}
BUFFER_MS = 600
KEY_INTERVAL = 250  # x264's default.

HELP = """\
A CONFIG is a list with commas, such as medium,zerolatency,ref=2. Its items are:
  a preset, tune, psy-tune, rc-mode or profile by its name alone
  property=value   for cudah264enc
  against=PRESET   to compare with another of x264's presets
  VARIABLE=value   in capitals, for the encoder's environment
What is left out is medium, crf, key-int-max=250, and high-quality (zerolatency in live measurements).
"""


@dataclass(frozen=True)
class Config:
    name: str
    settings: dict[str, str] = field(hash=False)

    @staticmethod
    def parse(text: str) -> "Config":
        settings = {}
        for item in text.split(","):
            key, equals, value = item.partition("=")
            if not equals:
                key, value = next((k for k, names in SHORTHANDS.items() if item in names), ""), item
            if not key:
                raise ValueError(f"{item!r} is neither property=value nor a name that can stand alone")
            settings[key] = value
        return Config(text, settings)

    def with_settings(self, settings: dict[str, str]) -> "Config":
        return replace(self, settings=self.settings | settings)

    def with_defaults(self, defaults: dict[str, str]) -> "Config":
        return replace(self, settings=defaults | self.settings)

    @property
    def preset(self) -> str:
        return self.settings.get("speed-preset", "medium")

    @property
    def peer_preset(self) -> str:
        return self.settings.get("against", self.preset)

    @property
    def zerolatency(self) -> bool:
        return "zerolatency" in self.settings.get("tune", "")

    @property
    def psy_tune(self) -> str:
        return self.settings.get("psy-tune", "none")

    @property
    def mode(self) -> str:
        return self.settings.get("rc-mode", "crf")

    @property
    def by_bitrate(self) -> bool:
        """Whether a point is in kbit/s, not a quantizer."""
        return self.mode in ("cbr", "vbr")

    @property
    def environment(self) -> dict[str, str]:
        return {key: value for key, value in self.settings.items() if key.isupper()}

    def properties(self, point: int) -> dict[str, str]:
        properties = {"tune": "high-quality", "rc-mode": self.mode, "key-int-max": str(KEY_INTERVAL)}
        properties |= {
            k: v for k, v in self.settings.items() if k.islower() and k not in ("profile", "against")
        }
        properties["bitrate" if self.by_bitrate else "quantizer"] = str(point)
        return properties

    def cudah264enc(self, point: int) -> list[str]:
        """The element, named for the driver, and the caps that follow it."""
        return self._element("cudah264enc", self.properties(point))

    def x264enc(self, point: int) -> list[str]:
        properties = {
            "speed-preset": self.peer_preset,
            "psy-tune": self.psy_tune,
            "key-int-max": self.settings.get("key-int-max", str(KEY_INTERVAL)),
            "pass": {"crf": "qual", "cqp": "quant"}.get(self.mode, "cbr"),
            "bitrate" if self.by_bitrate else "quantizer": str(point),
            # With a buffer, x264enc caps constant quality at its default bitrate.
            "vbv-buf-capacity": str(self._buffer_ms if self.by_bitrate else 0),
        }
        return self._element("x264enc", properties | ({"tune": "zerolatency"} if self.zerolatency else {}))

    def x264(self, point: int) -> list[str]:
        """The program's options. The point comes last."""
        options = ["--preset", self.peer_preset]
        tunes = [self.psy_tune] * (self.psy_tune != "none") + ["zerolatency"] * self.zerolatency
        if tunes:
            options += ["--tune", ",".join(tunes)]
        if self.settings.get("profile") == "high-4:4:4":
            options += ["--output-csp", "i444"]
        elif self.settings.get("profile", "high") != "high":
            options += ["--profile", self.settings["profile"].removeprefix("constrained-")]
        if self.by_bitrate:
            options += ["--vbv-maxrate", str(point), "--vbv-bufsize", str(point * self._buffer_ms // 1000)]
        return [*options, {"crf": "--crf", "cqp": "--qp"}.get(self.mode, "--bitrate"), str(point)]

    @property
    def _buffer_ms(self) -> int:
        return int(self.settings.get("vbv-buf-capacity", BUFFER_MS))

    def _element(self, factory: str, properties: dict[str, str]) -> list[str]:
        caps = "video/x-h264,stream-format=byte-stream"
        if "profile" in self.settings:
            caps += f",profile={self.settings['profile']}"
        return [factory, "name=timed", *(f"{key}={value}" for key, value in properties.items()), "!", caps]
