"""Permission dialogs: what each CLI asks for, and how an answer reaches it."""
