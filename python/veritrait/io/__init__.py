"""Parsers and writers."""
