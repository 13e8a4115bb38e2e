"""The `spades` command: arguments and display."""
