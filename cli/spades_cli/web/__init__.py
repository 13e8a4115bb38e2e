"""The browser table. Only `server` and `routes` need the `web` extra."""
