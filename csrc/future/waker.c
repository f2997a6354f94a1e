#include <wakeful/waker.h>

wk_waker wk_waker_clone(wk_waker waker) {
    return waker.vtable ? waker.vtable->clone(waker.data) : waker;
}

void wk_waker_wake(wk_waker waker) {
    if (waker.vtable) {
        waker.vtable->wake(waker.data);
    }
}

void wk_waker_drop(wk_waker waker) {
    if (waker.vtable) {
        waker.vtable->drop(waker.data);
    }
}

bool wk_waker_equal(wk_waker first, wk_waker second) {
    return first.data == second.data && first.vtable == second.vtable;
}
