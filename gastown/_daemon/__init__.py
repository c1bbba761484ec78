"""What the Witness, the Refinery and the Deacon share."""
