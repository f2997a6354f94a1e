/* Keeping a key that was passed in place of a name out of error messages, which end up in logs. */
#ifndef WK_IO_SECRET_H
#define WK_IO_SECRET_H

#include <stdbool.h>

/* Whether a string begins as a key or a certificate in DER does. */
bool wk__is_der(const char *text);

/* For an argument where a key is a likely mistake. True unless it names a file that exists, or has
 * the look of a path. */
bool wk__may_be_key_text(const char *text);

/* Returns `subject`, or a placeholder if it is the text of a key or a certificate. */
const char *wk__without_key_text(const char *subject);

#endif
