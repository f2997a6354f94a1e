# What CI runs beyond `make test` and `make lint`. Read after the Makefile.

# One job for each version that pyproject.toml lists. `make test` covers the machine's own.
pythons := $(shell sed -n 's/.*Language :: Python :: \(3\.[0-9]*\).*/python-\1/p' pyproject.toml)
pythons += python-3.14t python-3.15t
# conda-forge has no such build yet. `.ci/run python-3.15t` tries it.
unavailable := python-3.15t
own_python := python-$(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')

.PHONY: wasm musl aarch64
.PHONY: matrix asan tsan luas portable python-asan python-tsan cpython-tests $(pythons)
matrix: python-asan test-dist abi asan $(filter-out $(own_python) $(unavailable),$(pythons)) python-tsan tsan luas portable docs
matrix: aarch64 musl wasm

ctest := ctest --parallel 2 --output-on-failure --no-tests=error --test-dir
debug := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
native := $(debug) -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON
asan := -DWAKEFUL_SANITIZE=address,undefined

# An interpreter was not linked with the sanitizer, whose runtime has to be loaded first.
# It also has to find C++'s `throw` as it starts, or greenlet's exceptions end the process.
library = $(shell c++ -print-file-name=$1)
with_asan = LD_PRELOAD=$(call library,libasan.so):$(call library,libstdc++.so)
export UBSAN_OPTIONS := print_stacktrace=1

asan: .venv/test.stamp
	tools/build.sh build/asan $(native) $(asan)
	$(ctest) build/asan --label-exclude lua
	$(with_asan) WAKEFUL_GC_STRESS=1 $(ctest) build/asan --label-regex lua
	WAKEFUL_HOSTS_BUILD=build/asan .venv/bin/python -m pytest -p no:cacheprovider \
	    tests/hosts/test_game_host.py tests/hosts/test_glib_host.py

tsan:
	tools/build.sh build/tsan $(native) -DWAKEFUL_SANITIZE=thread -DWAKEFUL_BINDINGS=OFF
	$(ctest) build/tsan

# What no other job has: clang, the newest libuv and the POSIX fallbacks.
portable:
	tools/build.sh build/portable -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
	    -DCMAKE_BUILD_TYPE=None -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON -DWAKEFUL_PORTABLE=ON \
	    -DCMAKE_PREFIX_PATH=$$(tools/conda.sh libuv 1)
	ldd build/portable/csrc/libwakeful.so.1 | grep "$$(tools/conda.sh libuv 1)/lib/libuv"
	$(ctest) build/portable --label-exclude package

# Another C library, and another processor under qemu-user. Neither has OpenSSL or liburing.
musl aarch64: %: | packages-%
	tools/build.sh build/$* -DCMAKE_TOOLCHAIN_FILE=$$(tools/cross.sh $*)/toolchain.cmake \
	    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-g0 -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON \
	    c_tests wakeful_lua
	$(ctest) build/$* --label-regex '^(c|lua)$$' $(left_out)

# qemu-user cannot start the example programs.
aarch64: left_out := --exclude-regex test_examples
aarch64: export WAKEFUL_TEST_QEMU := 1

# The build without libuv and threads. zig has a cache of its own, and needs no ccache.
wasm:
	tools/build.sh build/wasm -DWAKEFUL_BARE=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-g0 \
	    -DCMAKE_TOOLCHAIN_FILE=tests/c/bare/toolchain.cmake -DZIG=$$(tools/zig.sh) \
	    -DCMAKE_C_COMPILER_LAUNCHER=
	$(ctest) build/wasm

.PHONY: macos
matrix: macos
macos:
	PYTHON=$(PYTHON) tests/package/macos.sh build/macos

# `make test` covers 5.4. The others share a build directory, so that the core is compiled once.
luas:
	failed=; for lua in 5.1 5.2 5.3 luajit 5.5; do \
	    echo "== Lua $$lua"; \
	    tools/build.sh build/luas wakeful_lua $(native) -DWAKEFUL_LUA=$$lua \
	        -DCMAKE_PREFIX_PATH=$$([ $$lua != 5.5 ] || tools/conda.sh lua 5.5) && \
	    $(ctest) build/luas --label-regex lua || failed="$$failed $$lua"; \
	done; [ -z "$$failed" ] || { echo "failed on Lua$$failed"; exit 1; }

test-python: cpython-tests
cpython-tests: .venv/test.stamp
	tools/cpython-tests.sh .venv

# No module of another package may turn the GIL back on for the tests that follow.
$(filter %t,$(pythons)): export PYTHON_GIL := 0

# `make test` covers the release build.
$(pythons): python-%:
	CMAKE_ARGS="$(CMAKE_ARGS) $(debug)" \
	    tools/venv.sh build/venv-$* "$$(tools/conda.sh python $*)/bin/python" '.[test]'
	tools/cpython-tests.sh build/venv-$*
	build/venv-$*/bin/python -m pytest -p no:cacheprovider tests/python tests/interop

# CPython keeps memory until exit by design, so leaks are left to the C and Lua jobs.
# greenlet copies the C stack, which must then hold no red zones: the second option moves them.
python-asan:
	WAKEFUL_BUILD_DIR=build/python-asan CMAKE_ARGS="$(CMAKE_ARGS) $(debug) $(asan)" \
	    tools/venv.sh build/venv-asan $(PYTHON) '.[test]'
	tools/cpython-tests.sh build/venv-asan
	$(with_asan) ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=1 PYTHONMALLOC=malloc \
	    build/venv-asan/bin/python -m pytest -p no:cacheprovider --capture=sys \
	    tests/python tests/interop

# The interpreter's own locks and queues are hidden from the sanitizer: see the suppressions.
# Nor does it see CPython give up our lock when a thread blocks, which the wrong_thread scenarios
# rely on. They run in the other jobs.
python-tsan:
	WAKEFUL_BUILD_DIR=build/python-tsan CMAKE_ARGS="$(CMAKE_ARGS) $(debug) -DWAKEFUL_SANITIZE=thread" \
	    tools/venv.sh build/venv-tsan "$$(tools/conda.sh python 3.14t)/bin/python" \
	    . pytest pytest-timeout uvloop
	LD_PRELOAD=$(call library,libtsan.so) WAKEFUL_ROUNDS=100 \
	    TSAN_OPTIONS=ignore_noninstrumented_modules=1:suppressions=$(CURDIR)/tests/python/threads/tsan.supp \
	    build/venv-tsan/bin/python -m pytest -p no:cacheprovider -k 'not wrong_thread' \
	    tests/python/threads/test_stress.py
