"""The real agent CLIs, driven against a scripted model on loopback."""
