"""Spoken language identification; see docs/language-id.md."""
