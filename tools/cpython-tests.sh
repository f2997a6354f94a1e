#!/usr/bin/env bash
# Usage: cpython-tests.sh VENV
# Puts CPython's tests in VENV/cpython-tests, unless the interpreter has its own. They come from the
# Debian release that has that Python, by way of this machine's Debian mirror.
set -euo pipefail

python=$1/bin/python
if "$python" -c 'import test.test_asyncio' 2>/dev/null; then
    exit
fi

version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
case $version in
3.11) release=bookworm ;;
3.12) release=trixie version=3.13 ;; # no release of Debian has 3.12
3.13) release=trixie ;;
*) release=forky ;;
esac

download() {
    local work=$1 mirror
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    if [[ -z $mirror ]]; then
        echo "CPython's tests come from Debian, but apt knows no Debian mirror." >&2
        echo "Run apt-get update, or use a Python that has its test package." >&2
        exit 1
    fi
    # The sources and lists are our own, so the machine's stay as they are.
    mkdir -p "$work/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" \
        >"$work/sources.list"
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Acquire::Languages=none
        -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false -o Acquire::Retries=3)
    "${apt[@]}" update --error-on=any
    (cd "$work" && "${apt[@]}" download "libpython$version-testsuite")
    dpkg-deb --extract "$work"/*.deb "$work/files"
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/cpython-tests-$version
mkdir -p "$cache"
exec {lock}<"$cache"
flock "$lock"
if [[ ! -d $cache/test ]]; then
    work=$(mktemp --directory)
    trap 'rm -rf "$work"' EXIT
    ((EUID != 0)) || chown _apt "$work" # root's apt downloads as that user
    download "$work"
    mv "$work/files/usr/lib/python$version/test" "$cache"
fi
ln --symbolic --force --no-dereference "$cache/test" "$1/cpython-tests"
