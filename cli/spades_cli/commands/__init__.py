"""One module for each subcommand, named after it, with a function `command`.

They import the rest of the project inside that function, so that `spades --help` stays quick.
"""
