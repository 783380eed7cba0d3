name: tfreplan apply
description: Apply an approved Terraform plan, even after its cluster token has expired

inputs:
  plan:
    description: The approved plan file, relative to dir
    required: true
  working-directory:
    description: Where to run, as the plan step's working-directory
    default: "."
  dir:
    description: The root module, as the plan step's -chdir (default .)
  binary:
    description: The terraform or tofu program (default is the one that matches the plan)
  max-age:
    description: Age past which a plan with cluster changes is made again (default 5m)
  replan:
    description: When to plan again, one of auto, always, expired and never (default auto)
  check:
    description: What stops the apply, one of all, conflicts and none (default all)
  renew:
    description: false leaves the plan's credentials as they are, and applies a new plan instead (default true)
  ignore:
    description: ADDRESS[:PATH] whose values may differ, one a line
  refresh-var:
    description: Variables that hold a credential, one a line
  provider:
    description: More cluster providers, one a line
  allow-state-change:
    description: true accepts a newer serial of the same state
  max-rounds:
    description: Most applies in one run (default 20)
  settle-timeout:
    description: How long to wait for a new cluster without progress (default 5m)
  lock-timeout:
    description: How long to wait for the state lock
  dry-run:
    description: true decides, plans again and compares, but applies nothing
  report:
    description: File for the JSON report
  markdown:
    description: File for the result as Markdown

outputs:
  outcome:
    description: applied, dry-run, failed, refused or incomplete
    value: ${{ steps.apply.outputs.outcome }}
  path:
    description: direct or replan
    value: ${{ steps.apply.outputs.path }}
  rounds:
    description: How many applies were started
    value: ${{ steps.apply.outputs.rounds }}
  differences:
    description: How many differences ended the run
    value: ${{ steps.apply.outputs.differences }}

runs:
  using: composite
  steps:
    - id: find
      name: Find or build tfreplan
      shell: bash
      env:
        ACTION_PATH: ${{ github.action_path }}
      run: |
        if ! program=$(command -v tfreplan); then
          if ! command -v go >/dev/null; then
            echo "::error::tfreplan is not on PATH, and there is no Go to build it with. Add actions/setup-go before this step."
            exit 1
          fi
          program="$(mktemp -d "$RUNNER_TEMP/tfreplan.XXXXXX")/tfreplan"
          CGO_ENABLED=0 GOTOOLCHAIN=auto go build -C "$ACTION_PATH/../.." -buildvcs=false -trimpath -o "$program" ./cmd/tfreplan
        fi
        echo "program=$program" >>"$GITHUB_OUTPUT"

    - id: apply
      name: Apply
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs go through the environment, never into the script's text.
      env:
        PROGRAM: ${{ steps.find.outputs.program }}
        PLAN: ${{ inputs.plan }}
        GIVEN_DIR: ${{ inputs.dir }}
        GIVEN_BINARY: ${{ inputs.binary }}
        GIVEN_MAX_AGE: ${{ inputs.max-age }}
        GIVEN_REPLAN: ${{ inputs.replan }}
        GIVEN_CHECK: ${{ inputs.check }}
        GIVEN_RENEW: ${{ inputs.renew }}
        GIVEN_IGNORE: ${{ inputs.ignore }}
        GIVEN_REFRESH_VAR: ${{ inputs.refresh-var }}
        GIVEN_PROVIDER: ${{ inputs.provider }}
        GIVEN_ALLOW_STATE_CHANGE: ${{ inputs.allow-state-change }}
        GIVEN_MAX_ROUNDS: ${{ inputs.max-rounds }}
        GIVEN_SETTLE_TIMEOUT: ${{ inputs.settle-timeout }}
        GIVEN_LOCK_TIMEOUT: ${{ inputs.lock-timeout }}
        GIVEN_DRY_RUN: ${{ inputs.dry-run }}
        GIVEN_REPORT: ${{ inputs.report }}
        GIVEN_MARKDOWN: ${{ inputs.markdown }}
      # An input that is left empty does not hide the job's own TFREPLAN_ variable. With
      # exec, a cancel reaches tfreplan itself.
      run: |
        for name in "${!GIVEN_@}"; do
          if [ -n "${!name}" ]; then export "TFREPLAN_${name#GIVEN_}=${!name}"; fi
        done
        exec "$PROGRAM" apply -- "$PLAN"
