/* The line that is calling into the extension, found without making frame objects. Those would add
 * a tenth to the cost of a short task. */
#ifndef WKPY_FRAMES_H
#define WKPY_FRAMES_H

#include "compat.h"

typedef struct wkpy_site {
    PyObject *code; /* owned, and without a GIL in a tuple of one; NULL if there is none */
    int offset;     /* of the instruction */
} wkpy_site;

/* Fills an empty `site` from the innermost frame outside the files of set_spawner_files. */
void wkpy_find_site(wkpy_site *site);

/* (file, line), or None. */
PyObject *wkpy_site_as_tuple(const wkpy_site *site);

#endif
