#!/usr/bin/env bash
# Usage: dist.sh VIRTUAL_ENVIRONMENT DIRECTORY [PYTHON]...
# Builds the sdist, and from it a self-contained wheel and a source rock.
# The wheel is for the environment's Python. Each further PYTHON gets one too.
set -euo pipefail

python=$(realpath "$1")/bin/python
mkdir -p "$2"
output=$(realpath "$2")
project=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# setuptools writes into the checkout, so this takes turns with venv.sh.
flock "$project/tools/venv.sh" "$python" -m build --quiet --sdist --no-isolation -o . "$project"
sdist=$(echo wakeful-*.tar.gz)
name=${sdist%.tar.gz}
tar -xf "$sdist"

# auditwheel copies in libuv, liburing, Lua and OpenSSL under new names. libwakeful is in the wheel already
# and keeps its name, by which a process that has loaded another copy shares that one.
export CMAKE_ARGS="${CMAKE_ARGS:-} -DWAKEFUL_BUNDLE_OPENSSL=ON"
CMAKE_GENERATOR=Ninja "$python" -m build --quiet --wheel --no-isolation -o plain "$name"
for other in "${@:3}"; do
    rm -rf "$name/build" # setuptools would pack the modules of the build before
    CMAKE_GENERATOR=Ninja "$other" -m pip wheel --quiet --no-deps --wheel-dir plain "./$name"
done
for wheel in plain/*.whl; do
    "$python" -m auditwheel repair --wheel-dir repaired "$wheel"
    "$python" -m wheel unpack --dest unpacked repaired/*.whl
    "$python" "$project/tools/notices.py" unpacked/*
    "$python" -m wheel pack unpacked/*
    rm -r repaired unpacked
done

sed -e "s|^version = .*|version = \"${name#wakeful-}-1\"|" -e '/^-- /d' \
    -e "s|^source = .*|source = { url = \"file://$sdist\", dir = \"$name\" }|" \
    "$project/wakeful-scm-1.rockspec" >"$name-1.rockspec"
"$python" -m zipfile --create "$name-1.src.rock" "$name-1.rockspec" "$sdist"

rm -f "$output"/wakeful-*.{tar.gz,whl,src.rock}
mv --verbose "$sdist" ./*.whl "$name-1.src.rock" "$output"
