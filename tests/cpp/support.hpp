// What the C++ tests need: cmocka, and the leak check of tests/c/support, whose headers are C only.
#ifndef TEST_SUPPORT_HPP
#define TEST_SUPPORT_HPP

#include <csetjmp>
#include <cstdarg>
#include <stdexcept>
#include <string>
#include <wakeful/wakeful.hpp>

extern "C" {
#include <cmocka.h>

int checked_setup(void **state);
int checked_teardown(void **state);
void fail_each_allocation(void (*scenario)(void *data), void *data);
}

#define CHECKED_TEST(test)                                                                         \
    (CMUnitTest{#test, [](void **) { test(); }, checked_setup, checked_teardown, nullptr})

#define assert_text(actual, expected) assert_string_equal(std::string(actual).c_str(), expected)

// The name of the status of the wk::error that `action` throws, or "OK".
template <class Action> std::string thrown_by(Action action) {
    try {
        action();
    } catch (const wk::error &failure) {
        return wk_status_name(failure.status());
    }
    return "OK";
}

#endif
