"""The learners, which join tables, terms, search and evidence into results."""
