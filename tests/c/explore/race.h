/* A scenario as a cmocka test, which tries every schedule with up to two pre-emptions, or as many
 * as the program's first argument says. */
#ifndef TEST_RACE_H
#define TEST_RACE_H

#include "explorer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <wakeful/wakeful.h>

#include <cmocka.h>

typedef struct race {
    void (*scenario)(void);
} race;

#define RACE(scenario)                                                                             \
    {                                                                                              \
#scenario, no_schedule_fails, NULL, NULL, &(race) {                                        \
            scenario                                                                               \
        }                                                                                          \
    }

void no_schedule_fails(void **state);
void race_read_arguments(int count, char **arguments);

#endif
