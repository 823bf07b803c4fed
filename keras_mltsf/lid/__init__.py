"""Spoken language identification by a CNN, i-vectors and speech rhythm; see docs/language-id.md."""
