"""The scripted agents. They use only the standard library, and know nothing of the detector."""
