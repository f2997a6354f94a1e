/* Ordering threads without sleeping. A gate counts how often it was opened. Zero it to begin; it
 * needs no clean-up, and may go out of scope as soon as a wait returns. Any thread. */
#ifndef TEST_GATE_H
#define TEST_GATE_H

#include <stdatomic.h>

typedef atomic_int gate;

void gate_open(gate *door);

/* Return once the gate has been opened at all, or that many times. */
void gate_wait(const gate *door);
void gate_wait_for(const gate *door, int openings);

#endif
