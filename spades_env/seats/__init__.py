"""Who sits where, and the one way that agents are called."""
