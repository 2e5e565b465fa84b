"""Splits by family, trials, and the audit that keeps them from leaking."""
