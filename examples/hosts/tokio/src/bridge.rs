//! Futures and wakers, from Wakeful to Rust and back.

use crate::abi::{self, Data, Status};
use std::future::Future;
use std::mem::size_of;
use std::pin::Pin;
use std::ptr::null;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

/// Lets C use a Rust waker. A poll lends it, and each clone is a box.
fn waker_to_c(waker: *const Waker) -> abi::Waker {
    unsafe extern "C" fn clone(data: Data) -> abi::Waker {
        waker_to_c(Box::into_raw(Box::new((*data.cast::<Waker>()).clone())))
    }
    unsafe extern "C" fn wake(data: Data) {
        (*data.cast::<Waker>()).wake_by_ref();
    }
    unsafe extern "C" fn drop(data: Data) {
        std::mem::drop(Box::from_raw(data.cast::<Waker>()));
    }
    static VTABLE: abi::WakerVtable =
        abi::WakerVtable { size: size_of::<abi::WakerVtable>() as u32, clone, wake, drop };
    abi::Waker { data: waker as Data, vtable: &VTABLE }
}

/// Lets Rust use a C waker.
struct CWaker(abi::Waker);

// SAFETY: the ABI requires every waker to work on any thread.
unsafe impl Send for CWaker {}
unsafe impl Sync for CWaker {}

impl Wake for CWaker {
    fn wake(self: Arc<Self>) {
        unsafe { abi::wk_waker_wake(self.0) }
    }
}

impl Drop for CWaker {
    fn drop(&mut self) {
        unsafe { abi::wk_waker_drop(self.0) }
    }
}

/// A C future that Rust can await. It gives its result if that is an integer, and else 0.
pub struct CFuture<const IS_SEND: bool>(abi::Future);

// SAFETY: `new` requires it.
unsafe impl Send for CFuture<true> {}

impl<const IS_SEND: bool> CFuture<IS_SEND> {
    /// # Safety
    /// Takes `future`, which must have the flag WK_SEND if `IS_SEND`. Poll it only until it ends.
    pub unsafe fn new(future: abi::Future) -> Self {
        Self(future)
    }
}

impl<const IS_SEND: bool> Future for CFuture<IS_SEND> {
    type Output = Result<i64, Status>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Self::Output> {
        let mut value = abi::Value::default();
        unsafe {
            let mut context = abi::wk_context_new(waker_to_c(cx.waker()));
            let outcome = match abi::wk_future_poll(self.0, &mut context, &mut value) {
                abi::PENDING => return Poll::Pending,
                abi::READY => Ok(if value.kind == abi::INTEGER { value.integer } else { 0 }),
                _ => Err(abi::wk_error_status(&value)),
            };
            abi::wk_value_drop(&mut value);
            Poll::Ready(outcome)
        }
    }
}

impl<const IS_SEND: bool> Drop for CFuture<IS_SEND> {
    fn drop(&mut self) {
        unsafe { abi::wk_future_drop(&mut self.0) }
    }
}

/// A Rust future as a C one that is not Send. A panic in it aborts, since it cannot unwind into C.
pub fn future_to_c(future: impl Future<Output = ()> + 'static) -> abi::Future {
    type State = Pin<Box<dyn Future<Output = ()>>>;

    unsafe extern "C" fn poll(state: Data, cx: *mut abi::Context, _: *mut abi::Value) -> i32 {
        let waker = Waker::from(Arc::new(CWaker(abi::wk_waker_clone((*cx).waker))));
        match (*state.cast::<State>()).as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Pending => abi::PENDING,
            Poll::Ready(()) => abi::READY,
        }
    }
    unsafe extern "C" fn drop(state: Data) {
        std::mem::drop(Box::from_raw(state.cast::<State>()));
    }
    const VTABLE: &abi::FutureVtable = &abi::FutureVtable {
        size: size_of::<abi::FutureVtable>() as u32,
        flags: 0,
        name: null(),
        poll,
        drop,
        cancel: None,
    };
    let state: Box<State> = Box::new(Box::pin(future));
    abi::Future { state: Box::into_raw(state).cast(), vtable: VTABLE }
}
