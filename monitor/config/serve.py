"""Where `monitor serve` listens, and how long it lets a run take."""

from datetime import timedelta

from pydantic import Field

from monitor.config.values import Duration, Secret, Section, Text


class Serve(Section):
    host: Text = "127.0.0.1"
    """Any address but loopback needs a `password`."""
    port: int = Field(8080, ge=0, le=65535)
    password: Secret | None = Field(None, min_length=1)
    """Asked for by HTTP basic authentication, with any user name."""
    run_timeout: Duration = timedelta(hours=1)
    """A run that takes longer is stopped, so that a source that hangs cannot hold up the later ones."""
