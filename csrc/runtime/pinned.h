/* A factory on its way to the thread that will run it, for bound objects and LocalPool. */
#ifndef WK_RUNTIME_PINNED_H
#define WK_RUNTIME_PINNED_H

#include <wakeful/bound.h>

/* Whose object the factory gets. */
typedef struct wk__lender {
    wk_status (*lend)(void *owner, void **object); /* on the set's thread */
    void (*release)(void *owner);                  /* once, after the factory's `drop` */
} wk__lender;

/* Spawns a task of `set` that calls the factory at its first poll, and then is the future that it
 * made. Takes the factory and a reference to `owner`. Any thread. */
wk_status wk__spawn_factory(wk_local_set *set, wk_factory factory, const wk__lender *lender,
                            void *owner, wk_join **join);

static inline void wk__factory_drop(wk_factory factory) {
    if (factory.drop) {
        factory.drop(factory.data);
    }
}

#endif
