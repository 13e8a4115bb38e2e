"""Saved games: versioned JSON Lines, one game a line, that replay exactly."""

from spades_env.records._file import read_records, write_records
from spades_env.records._record import Record, RecordedHand

__all__ = ["Record", "RecordedHand", "read_records", "write_records"]
