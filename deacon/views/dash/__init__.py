"""The live dashboard. Only this package imports Textual."""
