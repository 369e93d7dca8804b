# Gates the pull requests of an LLVM fork. Copy it to .github/workflows/, upload the corpus once with
# `iselwatch upload PATH --corpus postgres`, and make `gate` the required check.
#
# `select` starts a worker for its own llc, so the runner has to reach the service's PostgreSQL and Redis,
# and the pull request's code runs with their credentials: use it only for branches that you trust.
# Pushes to main store their results, for the trends and for pull requests whose base builds to the same llc.
name: Instruction selection

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: isel-${{ github.event.number || github.sha }}
  cancel-in-progress: true

jobs:
  # GitHub counts a skipped check as passed, so this one always runs, and on none of your machines.
  gate:
    needs: select
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - name: Require a verdict
        env:
          RESULT: ${{ needs.select.result }}
        run: |
          if [ "$RESULT" = skipped ]; then
            echo "::error::A fork's code is not run here. Review it, and push it to a branch of this repository."
          fi
          [ "$RESULT" = success ]

  select:
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 120
    env:
      ISELWATCH_SERVER: ${{ vars.ISELWATCH_SERVER }}
      # Two builds of one commit may differ, so each has a name of its own.
      ENGINE: ${{ github.sha }}-${{ github.run_id }}.${{ github.run_attempt }}
      SELECTION: --corpus postgres --target aarch64 --target riscv64 --wait-for-worker 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      # With the base at hand, the comparison does not depend on what is stored. The second build is incremental.
      - name: Build llc, and for a pull request first that of the commit which it is merged into
        run: |
          build() {
            git checkout --quiet --detach "$1"
            cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON \
              -DLLVM_TARGETS_TO_BUILD='AArch64;RISCV'
            ninja -C build llc llvm-dis llvm-reduce
          }
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then
            base=$(git rev-parse "$GITHUB_SHA^1")
            build "$base"
            mkdir -p build/base
            cp -a build/bin build/base/
            echo "BASE=$base-$GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT" >> "$GITHUB_ENV"
          fi
          build "$GITHUB_SHA"

      - name: Install iselwatch
        env:
          SOURCE: ${{ vars.ISELWATCH_SOURCE }} # a wheel's path or a git+ URL
        run: |
          python3 -m venv "$RUNNER_TEMP/iselwatch"
          "$RUNNER_TEMP/iselwatch/bin/pip" install "$SOURCE"
          echo "$RUNNER_TEMP/iselwatch/bin" >> "$GITHUB_PATH"

      - name: Start a worker for these builds
        env:
          ISELWATCH_DB: ${{ secrets.ISELWATCH_DB }}
          ISELWATCH_BROKER: ${{ secrets.ISELWATCH_BROKER }}
        run: |
          iselwatch worker --engine "$ENGINE=build/bin/llc" ${BASE:+--engine "$BASE=build/base/bin/llc"} \
            --ephemeral > "$RUNNER_TEMP/worker.log" 2>&1 &

      - name: Store the baseline
        if: github.event_name == 'push'
        env:
          ISELWATCH_TOKEN: ${{ secrets.ISELWATCH_TOKEN }}
        run: |
          read -ra selection <<< "$SELECTION"
          iselwatch run "${selection[@]}" --engine "$ENGINE" \
            --branch main --commit "$GITHUB_SHA" --commit-time "$(git show -s --format=%cI)"

      - name: Compare with the commit that the pull request is merged into
        if: github.event_name == 'pull_request'
        env:
          ISELWATCH_TOKEN: ${{ secrets.ISELWATCH_TOKEN }}
          NUMBER: ${{ github.event.number }}
        run: |
          read -ra selection <<< "$SELECTION"
          iselwatch compare "${selection[@]}" --base "$BASE" --head "$ENGINE" \
            --branch "$GITHUB_HEAD_REF" --commit "$GITHUB_SHA" --pull-request "$NUMBER" \
            --idempotency-key "$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" --markdown "$GITHUB_STEP_SUMMARY"

      - name: Show the worker's log
        if: failure()
        run: tail -n 100 "$RUNNER_TEMP/worker.log"
