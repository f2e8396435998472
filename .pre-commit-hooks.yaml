- id: gardener-check
  name: false lines in instruction files
  description: Fails when a line of AGENTS.md, CLAUDE.md or their like is no longer true of the code.
  entry: gardener check
  language: python
  # A line can become false when any other file changes or is deleted.
  always_run: true
  pass_filenames: false
