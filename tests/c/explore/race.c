#include "race.h"

#include <stdlib.h>

static int preemptions = 2;

void no_schedule_fails(void **state) {
    exploration result = explore(((race *)*state)->scenario, preemptions);
    if (result.fault) {
        fail_msg("schedule %ld: %s", result.schedules, result.fault);
    }
    print_message("%ld schedules\n", result.schedules);
    assert_true(result.schedules > 1);
}

void race_read_arguments(int count, char **arguments) {
    if (count > 1) {
        preemptions = (int)strtol(arguments[1], NULL, 10);
    }
}
