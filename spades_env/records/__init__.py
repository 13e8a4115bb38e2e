"""Saved games: versioned JSON Lines, one game a line, that replay exactly."""

from spades_env.records._record import Record, RecordedHand
from spades_env.records.file import read_records, write_records

__all__ = ["Record", "RecordedHand", "read_records", "write_records"]
