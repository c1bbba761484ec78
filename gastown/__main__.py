"""`python -m gastown` is `gt`."""

from gastown._cli.root import main

if __name__ == "__main__":
    main()
