name: Windows and macOS

on: [push, pull_request]

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -c constraints.txt -e ".[dev]"
      - run: pytest --quick
      - if: runner.os == 'Windows'
        run: pytest tests/windows
      - if: runner.os == 'macOS'
        run: pytest tests/tuning/test_tuning_programs.py tests/recording/test_recording.py
