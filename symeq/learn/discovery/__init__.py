"""The search among superpositions behind `discover`."""
