"""Best-subset search on a compressed least-squares problem. Arrays only, no sympy."""
