"""Moved to `file`."""

from spades_env.records.file import MAX_LINE_BYTES, decode, encode, hand_fields

__all__ = ["MAX_LINE_BYTES", "decode", "encode", "hand_fields"]
