"""The Witness: it observes each polecat, assesses it and acts."""
