# A sharded gate. It expects a requirements.txt that installs wavecheck, tests in test/, and an accepted
# test/baseline.json.
name: tests
on: [push, pull_request]

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: actions/cache@v6
        with:
          path: ~/.cache/wavecheck
          key: verdicts-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: verdicts-${{ matrix.shard }}-
      # Exit 1 means that a test failed, and the gate decides whether that matters.
      - run: >
          wavecheck test test --verify
          --num-shards 4 --run-shard ${{ matrix.shard }}
          -o results-${{ matrix.shard }}.json || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.shard }}
          path: results-${{ matrix.shard }}.json

  gate:
    needs: shard
    if: ${{ !cancelled() }}  # a lost shard must fail the gate, not skip it
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          merge-multiple: true
      - run: >
          wavecheck gate results-*.json --baseline test/baseline.json
          --markdown "$GITHUB_STEP_SUMMARY" --html gate.html --junit gate.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gate-report
          path: gate.*
