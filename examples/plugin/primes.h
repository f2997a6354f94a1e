/* The plugin's one future. It knows nothing of Python or Lua. */
#ifndef PRIMES_H
#define PRIMES_H

#include <wakeful/future.h>

/* Counts the primes below `limit` on a thread of its own, and gives an integer. Send. Dropping it
 * stops the thread. */
wk_future primes_count_below(int64_t limit);

#endif
