"""What the learners return, and everything that can be done with it."""
