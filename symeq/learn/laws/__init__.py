"""The parts of fit_template, fit_network, discover and structure learning."""
