"""`gt demo`: the real daemons and scripted agents, in a town that is thrown away."""
