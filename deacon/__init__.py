"""The Deacon: it keeps the other daemons alive and hands unfinished tasks out again."""
