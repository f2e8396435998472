name: Gardener check
description: Fails when a line of AGENTS.md, CLAUDE.md or their like is no longer true of the code.
branding:
  icon: check-circle
  color: green

inputs:
  base:
    description: >-
      Report only what went wrong since this revision. In a pull request it is the target branch.
      Give "" to report everything.
    default: ${{ github.event.pull_request.base.sha }}
  paths:
    description: Files or folders to check, one a line. By default, the whole repository.
    default: ""
  strict:
    description: With "true", fail also on cited code that was merely edited.
    default: "false"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install Gardener
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/gardener"
        "$RUNNER_TEMP/gardener/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      # Inputs go through the environment, so that no text of theirs is run as a command.
      env:
        BASE: ${{ inputs.base }}
        PATHS: ${{ inputs.paths }}
        STRICT: ${{ inputs.strict }}
      run: |
        arguments=(--format github)
        if [ -n "$BASE" ]; then arguments+=("--base=$BASE"); fi
        if [ "$STRICT" = true ]; then arguments+=(--strict); fi
        arguments+=(--)
        while IFS= read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<< "$PATHS"
        "$RUNNER_TEMP/gardener/bin/gardener" check "${arguments[@]}"
