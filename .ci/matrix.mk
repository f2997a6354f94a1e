# What CI runs beyond `make test` and `make lint`. Read after the Makefile.

pythons := python-3.13 python-3.15
.PHONY: matrix asan tsan luas portable interop-asan $(pythons)
matrix: test-dist abi asan interop-asan $(pythons) tsan luas portable

ctest := ctest --parallel 2 --output-on-failure --no-tests=error --test-dir
debug := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
native := $(debug) -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON
asan := -DWAKEFUL_SANITIZE=address,undefined

# An interpreter was not linked with the sanitizer, whose runtime has to be loaded first.
with_asan = LD_PRELOAD=$(shell cc -print-file-name=libasan.so)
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
	tools/build.sh build/portable -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON -DWAKEFUL_PORTABLE=ON \
	    -DCMAKE_PREFIX_PATH=$$(tools/conda.sh libuv 1)
	ldd build/portable/csrc/libwakeful.so.1 | grep "$$(tools/conda.sh libuv 1)/lib/libuv"
	$(ctest) build/portable --label-exclude package

# `make test` covers 5.4. The others share a build directory, so that the core is compiled once.
luas:
	failed=; for lua in 5.1 5.2 5.3 luajit 5.5; do \
	    echo "== Lua $$lua"; \
	    tools/build.sh build/luas wakeful_lua $(native) -DWAKEFUL_LUA=$$lua \
	        -DCMAKE_PREFIX_PATH=$$([ $$lua != 5.5 ] || tools/conda.sh lua 5.5) && \
	    $(ctest) build/luas --label-regex lua || failed="$$failed $$lua"; \
	done; [ -z "$$failed" ] || { echo "failed on Lua$$failed"; exit 1; }

# `make test` covers the machine's own Python, and the release build.
$(pythons): python-%:
	CMAKE_ARGS="$(CMAKE_ARGS) $(debug)" \
	    tools/venv.sh build/venv-$* "$$(tools/conda.sh python $*)/bin/python" '.[test]'
	build/venv-$*/bin/python -m pytest -p no:cacheprovider tests/python tests/interop

# CPython keeps memory until exit by design, so leaks are left to the C and Lua jobs.
interop-asan:
	WAKEFUL_BUILD_DIR=build/python-asan CMAKE_ARGS="$(CMAKE_ARGS) $(debug) $(asan)" \
	    tools/venv.sh build/venv-asan $(PYTHON) '.[test]'
	$(with_asan) ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
	    build/venv-asan/bin/python -m pytest -p no:cacheprovider --capture=sys tests/interop
