"""Fitting differential equations with the true states unknown.

Each sampling interval is integrated from the current estimate of the state. A Kalman filter whitens the
mismatches, which leaves an ordinary least-squares problem in the weights of the terms.
"""
