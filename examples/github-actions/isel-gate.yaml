# Gates the pull requests of an LLVM fork. Copy it to .github/workflows/.
#
# The job starts a worker for its own llc, so the runner has to reach the service's PostgreSQL and Redis,
# and the pull request's code runs with their credentials: use it only for branches that you trust.
# Pushes to main store the baseline, which later comparisons use without needing that build.
name: Instruction selection

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: isel-${{ github.head_ref || github.sha }}
  cancel-in-progress: true

jobs:
  gate:
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 120
    env:
      ISELWATCH_SERVER: ${{ vars.ISELWATCH_SERVER }}
      ENGINE: ${{ github.sha }}
      SELECTION: --corpus postgres --target aarch64 --target riscv64 --wait-for-worker 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      - name: Build llc
        run: |
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON \
            -DLLVM_TARGETS_TO_BUILD='AArch64;RISCV'
          ninja -C build llc llvm-dis llvm-reduce

      - name: Install iselwatch
        env:
          SOURCE: ${{ vars.ISELWATCH_SOURCE }} # a wheel's path or a git+ URL
        run: |
          python3 -m venv "$RUNNER_TEMP/iselwatch"
          "$RUNNER_TEMP/iselwatch/bin/pip" install "$SOURCE"
          echo "$RUNNER_TEMP/iselwatch/bin" >> "$GITHUB_PATH"

      - name: Start a worker for this build
        env:
          ISELWATCH_DB: ${{ secrets.ISELWATCH_DB }}
          ISELWATCH_BROKER: ${{ secrets.ISELWATCH_BROKER }}
        run: iselwatch worker --engine "$ENGINE=build/bin/llc" --ephemeral > "$RUNNER_TEMP/worker.log" 2>&1 &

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
          iselwatch compare "${selection[@]}" --base "$(git rev-parse HEAD^1)" --head "$ENGINE" \
            --branch "$GITHUB_HEAD_REF" --commit "$GITHUB_SHA" --pull-request "$NUMBER" \
            --idempotency-key "$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" --markdown "$GITHUB_STEP_SUMMARY"

      - name: Show the worker's log
        if: failure()
        run: tail -n 100 "$RUNNER_TEMP/worker.log"
