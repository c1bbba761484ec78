# A loop that gets failing tests to pass. Put your own goal in, then: gt loop run
loop:
  name: dev
  goal: Make the failing tests pass.
  # Patterns such as ["src/**"] are enforced. Words alone allow any file but the tests.
  modify: Source code
  # The project's own test command. Any other command will do.
  run: auto
  evaluate:
    metrics: [test_pass_rate]
  judge:
    keep: All tests pass
    discard: Existing tests broken
  constraints:
    preserve: ["**/tests/**", "**/test/**", "**/conftest.py", "test_*.py", "*_test.*", "*.test.*", "*.spec.*"]
    max_iterations: 10
    max_time: 2h
  witness: {commit: required, forest: required}
  exit: All tests pass
