"""Writes the overview and each model's page."""

from monitor.reports.names import page_name

__all__ = ["page_name"]
