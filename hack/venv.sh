# Sourced by the other scripts. Moves to the checkout, and leaves .venv there up to date and first on PATH.
# `use_venv` installs the package alone, `use_venv dev` its development tools too.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python python3.14 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "No Python 3.11 or later was found. Install one, or name it in PYTHON." >&2
    return 1
}

use_venv() {
    local extra=${1:-} python wanted
    # A virtual environment breaks when its checkout moves or its Python is removed.
    if [ "$(cat .venv/checkout 2>/dev/null)" != "$PWD" ] || ! .venv/bin/python -c '' 2>/dev/null; then
        python=$(find_python)
        "$python" -m venv --clear .venv
        echo "$PWD" >.venv/checkout
    fi
    wanted=.venv/installed${extra:+-$extra}.toml
    if ! cmp -s pyproject.toml "$wanted" && ! cmp -s pyproject.toml .venv/installed-dev.toml; then
        echo "Installing gangsched into $PWD/.venv" >&2
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${extra:+[$extra]}"
        rm -f .venv/installed*.toml
        cp pyproject.toml "$wanted"
    fi
    # As pip would have, or where PYTHONDONTWRITEBYTECODE is set every start compiles the package anew.
    .venv/bin/python -m compileall -q gangsched
    export PATH="$PWD/.venv/bin:$PATH"
}
