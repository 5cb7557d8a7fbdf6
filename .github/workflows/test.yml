name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install -c constraints.txt -e ".[dev]"
      - if: matrix.os == 'ubuntu-latest'
        run: ruff check . && ruff format --check . && mypy && lint-imports
      - if: matrix.os == 'ubuntu-latest'
        run: npm install --no-package-lock && npm run check
      - run: pytest -n auto
      - run: python scripts/check_install.py wheel
