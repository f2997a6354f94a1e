#!/usr/bin/env bash
# Usage: windows-wheel.sh VIRTUAL_ENVIRONMENT VERSION DIRECTORY
# Cross-compiles a wheel for conda-forge's Python VERSION for Windows, such as 3.13. It builds in
# DIRECTORY, and leaves the wheel there. CMAKE_ARGS holds more options.
set -euo pipefail

python=$(realpath "$1")/bin/python
tools=$(realpath "$(dirname "$0")")
target=$("$tools/conda.sh" python "$2" win-64)
toolchain=$("$tools/cross.sh" windows)/toolchain.cmake
tag=${2/./}
mkdir -p "$3"
cd "$3"
rm -rf ./*.whl setuptools unpacked

# Apart from setuptools' usual folders, or each system's wheel would get the other's modules.
mkdir setuptools
printf '[build]\nbuild_base=%s\n[egg_info]\negg_base=%s\n' "$PWD/setuptools"{,} >setuptools/setup.cfg
export DIST_EXTRA_CONFIG=$PWD/setuptools/setup.cfg WAKEFUL_BUILD_DIR=$PWD CMAKE_GENERATOR=Ninja
export CMAKE_ARGS="-DCMAKE_TOOLCHAIN_FILE='$toolchain' -DCMAKE_FIND_ROOT_PATH='$target/Library' \
    -DPython_INCLUDE_DIR='$target/include' -DPython_LIBRARY='$target/libs/python$tag.lib' \
    ${CMAKE_ARGS:-}"
"$python" -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps "$tools/.."
"$python" -m wheel tags --remove --python-tag "cp$tag" --abi-tag "cp$tag" --platform-tag win_amd64 \
    ./*.whl
"$python" -m wheel unpack --dest unpacked ./*.whl
"$python" "$tools/notices.py" unpacked/*
"$python" -m wheel pack unpacked/*
