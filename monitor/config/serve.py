"""Where `monitor serve` listens."""

from pydantic import Field

from monitor.config.values import Secret, Section, Text


class Serve(Section):
    host: Text = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    password: Secret | None = None
