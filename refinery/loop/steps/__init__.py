"""One function for each step of a loop. Each returns the next, and is safe to run again."""
