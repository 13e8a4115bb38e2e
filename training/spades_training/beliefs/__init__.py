"""The belief learner: who holds each card that a seat can't see."""
