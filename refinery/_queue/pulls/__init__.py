"""Takes a request that has passed the gates to a pull request, and follows that to its end.

The queue only pushes (`publish`). All talk with the forge is the `follower`'s, in a job of its own.
"""
