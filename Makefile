# Each target installs the system packages that it lacks, builds what it needs and runs it.
#
#   make demo     a Python service with Lua handlers, under 200 clients
#   make test     the C, Lua, Python and host suites; or test-native, test-python, test-hosts
#   make test-windows   the C and Lua suites, built with MinGW-w64 and run under Wine
#   make test-windows-python   the Python and interop suites there, on a wheel for Windows
#   make abi      the ABI gate; abi-baseline records the ABI anew
#   make lint     formatters, linters and type checks
#   make docs     the manual as a site with search, in build/site; fails on a broken link
#   make stress   the C stress test
#   make soak     long property tests, and ten minutes of the demo service under unruly clients
#   make dist     the sdist, the wheel and the source rock, in dist/; test-dist tries each
#   make dist-windows   a wheel for Windows, in dist/
#   make bench    the benchmarks, beside their peers
#
# ARGS goes to demo, stress, soak, bench or test-windows-python, and CMAKE_ARGS to every CMake build.

PYTHON ?= python3
WINDOWS_PYTHON ?= 3.13
export CMAKE_ARGS

sources := CMakeLists.txt setup.py pyproject.toml \
    $(shell find cmake csrc bindings -type f ! -name '*.pyc' ! -path '*.egg-info/*')

.PHONY: demo native test test-native test-python test-hosts abi abi-baseline lint stress bench clean
.PHONY: test-windows test-windows-python dist-windows soak dist test-dist docs
.DELETE_ON_ERROR:

demo: .venv/demo.stamp
	@.venv/bin/python examples/service/demo.py $(ARGS)

# The suites spend much of their time waiting, so they run side by side.
ifeq ($(MAKECMDGOALS),test)
MAKEFLAGS += --jobs=3 --output-sync
endif
test: test-native test-python test-hosts

native: | packages-test
	tools/build.sh build/test -DWAKEFUL_LTO=OFF -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON

test-native: native
	ctest --test-dir build/test --parallel 2 --output-on-failure --no-tests=error

test-python: .venv/test.stamp
	.venv/bin/python -m pytest tests/python tests/interop

test-hosts: native .venv/test.stamp build/deploy/stamp
	.venv/bin/python -m pytest -p no:cacheprovider -rfEs tests/hosts

test-windows: | packages-windows
	tools/build.sh build/windows wakeful c_tests wakeful_lua -DCMAKE_BUILD_TYPE=Debug \
	    -DCMAKE_C_FLAGS_DEBUG= -DCMAKE_TOOLCHAIN_FILE="$$(tools/cross.sh windows)/toolchain.cmake" \
	    -DCMAKE_FIND_ROOT_PATH="$$(tools/conda.sh openssl 3 win-64)/Library" \
	    -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON -DWAKEFUL_EXAMPLES=OFF
	tools/wine.sh build/windows ctest --test-dir build/windows --parallel 2 --output-on-failure \
	    --no-tests=error --label-regex '^(c|lua)$$'
	tools/wine.sh build/windows tests/package/windows.sh build/windows

test-windows-python: build/venv-dist/stamp | packages-windows
	CMAKE_ARGS="-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O1 $$CMAKE_ARGS" \
	    tools/windows-wheel.sh build/venv-dist $(WINDOWS_PYTHON) build/windows-python
	tools/wine.sh build/windows-python tests/package/windows-python.sh build/venv-dist \
	    $(WINDOWS_PYTHON) build/windows-python $(ARGS)

abi: native | packages-abi
	$(PYTHON) tools/abi.py check build/test

abi-baseline: native | packages-abi
	$(PYTHON) tools/abi.py update build/test

lint: .venv/lint.stamp
	tools/lint.sh .venv

# The Python reference is read from the installed package.
docs: .venv/test.stamp build/venv-docs/stamp
	.venv/bin/python tools/docs.py
	NO_MKDOCS_2_WARNING=1 build/venv-docs/bin/mkdocs build
	@echo "To read it: $(PYTHON) -m http.server --bind 127.0.0.1 --directory build/site"

stress: | packages-test
	tools/build.sh build/stress stress -DWAKEFUL_LTO=OFF -DWAKEFUL_BINDINGS=OFF
	build/stress/tests/c/stress/stress $(ARGS)

soak: native .venv/test.stamp
	WAKEFUL_ROUNDS=1500 .venv/bin/python -m pytest tests/interop/test_no_loss.py
	WAKEFUL_ROUNDS=1500 build/test/tests/c/test_io_property
	WAKEFUL_ROUNDS=200 ctest --test-dir build/test -R lua_closing_spec --output-on-failure
	.venv/bin/python tests/soak/soak.py $(ARGS)

# More wheels, by conda-forge's Pythons: make dist WHEELS="3.13 3.14t"
dist: build/venv-dist/stamp
	tools/dist.sh build/venv-dist dist \
	    $(foreach version,$(WHEELS),"$$(tools/conda.sh python $(version))/bin/python")

dist-windows: build/venv-dist/stamp | packages-windows
	tools/windows-wheel.sh build/venv-dist $(WINDOWS_PYTHON) build/windows-wheel-$(WINDOWS_PYTHON)
	mkdir -p dist
	cp build/windows-wheel-$(WINDOWS_PYTHON)/*.whl dist

test-dist: build/venv-dist/stamp
	tests/dist/run.sh build/venv-dist

bench: | packages-bench
	$(PYTHON) bench/run.py $(ARGS)

clean:
	rm -rf build dist .venv

.venv/demo.stamp: $(sources) | packages-demo
	tools/venv.sh .venv $(PYTHON) .
	@touch $@

.venv/test.stamp: $(sources) | packages-test
	tools/venv.sh .venv $(PYTHON) '.[test]'
	@touch $@ .venv/demo.stamp

.venv/lint.stamp: .venv/test.stamp tools/lint-requirements.txt | packages-lint
	tools/venv.sh .venv $(PYTHON) -r tools/lint-requirements.txt
	@touch $@

# Apart from .venv, which the other suites may be using meanwhile.
build/deploy/stamp: pyproject.toml | .venv/test.stamp
	rm -rf build/deploy
	tools/venv.sh .venv $(PYTHON) --target build/deploy $$($(PYTHON) -c 'import tomllib; \
	    print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["deploy"])')
	@touch $@

build/venv-dist/stamp: tools/dist-requirements.txt | packages-dist
	tools/venv.sh build/venv-dist $(PYTHON) -r tools/dist-requirements.txt
	@touch $@

build/venv-docs/stamp: tools/docs-requirements.txt | packages-demo
	tools/venv.sh build/venv-docs $(PYTHON) --no-compile -r tools/docs-requirements.txt
	@touch $@

packages-%:
	@PYTHON=$(PYTHON) tools/packages.sh $*
