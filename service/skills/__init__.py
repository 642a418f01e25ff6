"""Skills: reading and writing them, their versions, and the review of what learning proposes."""
