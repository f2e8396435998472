- id: gardener-check
  name: stale citations in instruction files
  description: Fails when AGENTS.md, CLAUDE.md or the like cites code that is gone, moved or different.
  entry: gardener check
  language: python
  # A citation goes stale when any other file changes or is deleted.
  always_run: true
  pass_filenames: false
