.PHONY: docs picture

docs: setup
	$(BIN)/python scripts/write_references.py

picture: setup
	$(BIN)/python scripts/draw_dashboard.py docs/dashboard.svg
