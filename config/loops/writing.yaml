# A loop that edits a text, pass by pass. Put your own goal in, then: gt loop run
loop:
  name: writing
  goal: Make the text clearer and tighter without changing what it says.
  modify: ["*.md", "*.txt", "*.rst"]
  run: One editing pass
  evaluate:
    criteria: [flow, clarity, concision]
    # You see each diff, and can mark files or lines that must stay as they are.
    require_user_confirmation: true
  judge:
    keep: It reads better and says the same
    discard: The meaning has changed
  constraints:
    # Add files, or lines as in "essay.md:10-20".
    preserve: [CLAUDE.md, AGENTS.md, progress.md, "requirements*.txt", "LICENSE*"]
    max_iterations: 10
  witness: {commit: required, forest: required}
  exit: Fewer than 5 changes in a pass
