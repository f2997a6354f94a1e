/* What the two echo servers share. */
#ifndef EXAMPLE_ECHO_H
#define EXAMPLE_ECHO_H

#include <wakeful/wakeful.h>

/* Takes `listener`. Accepts for ever, with a task on the current runtime for each connection. */
wk_future echo_serve(wk_listener *listener);

/* Prints the port, and drives `runtime` until `work` ends or SIGINT or SIGTERM comes. */
wk_status echo_run(wk_runtime *runtime, uint16_t port, wk_future work);

/* Reads the optional port argument, or prints the usage and gives false. 0 picks a free port. */
bool echo_parse_port(int argc, char **argv, uint16_t *port);

/* Prints a failure, and gives the exit code. */
int echo_exit_code(wk_status status);

#endif
