"""The playout learner: plays each candidate action out, and regresses on the results."""
