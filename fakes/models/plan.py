"""A subscription's limits, in the forms in which Anthropic and OpenAI tell them to their harnesses."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from fakes.wire import Json

if TYPE_CHECKING:
    import ssl

WEEK_PERCENT = 10
_DAY_SECONDS = 86400


@dataclass
class Plan:
    """`used_percent` is of five hours. At 100, every model call is refused."""

    used_percent: int
    resets_at: int
    tls: "ssl.SSLContext | None" = None

    @property
    def is_used_up(self) -> bool:
        return self.used_percent >= 100

    def headers(self) -> dict[str, object]:
        anthropic: dict[str, object] = {
            "status": "rejected" if self.is_used_up else "allowed",
            "reset": self.resets_at,
            "representative-claim": "five_hour",
            "5h-utilization": self.used_percent / 100,
            "5h-reset": self.resets_at,
            "7d-utilization": WEEK_PERCENT / 100,
            "7d-reset": self.resets_at + _DAY_SECONDS,
        }
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in anthropic.items()}
        for rank, (percent, minutes, reset) in self._windows().items():
            facts = {"used-percent": percent, "window-minutes": minutes, "reset-at": reset}
            headers |= {f"x-codex-{rank}-{name}": value for name, value in facts.items()}
        return headers

    def asked_at(self, path: str) -> Json | None:
        if path.startswith("/api/oauth/usage"):
            return {
                name: {"utilization": percent, "resets_at": datetime.fromtimestamp(reset, UTC).isoformat()}
                for name, (percent, _, reset) in zip(("five_hour", "seven_day"), self._windows().values(), strict=True)
            }
        if path != "/api/codex/usage":
            return None
        windows = {
            f"{rank}_window": {
                "used_percent": percent,
                "limit_window_seconds": minutes * 60,
                "reset_after_seconds": reset - int(time.time()),
                "reset_at": reset,
            }
            for rank, (percent, minutes, reset) in self._windows().items()
        }
        state = {"allowed": not self.is_used_up, "limit_reached": self.is_used_up}
        return {"plan_type": "plus", "rate_limit": state | windows}

    def _windows(self) -> dict[str, tuple[int, int, int]]:
        return {
            "primary": (self.used_percent, 300, self.resets_at),
            "secondary": (WEEK_PERCENT, 7 * 24 * 60, self.resets_at + _DAY_SECONDS),
        }
