"""Metrics, intervals, controls and the report."""
