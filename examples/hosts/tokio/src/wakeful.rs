//! Safe wrappers of a LocalSet and of a channel of integers.

use crate::abi::{self, Data, Status};
use crate::bridge::{future_to_c, CFuture};
use std::future::Future;
use std::ptr::{null, null_mut};

fn check(status: Status) -> Result<(), Status> {
    if status == abi::OK {
        Ok(())
    } else {
        Err(status)
    }
}

/// Its raw pointer keeps it from being Send, as the C set requires.
pub struct LocalSet(Data);

impl LocalSet {
    pub fn new() -> Result<Self, Status> {
        let mut set = null_mut();
        check(unsafe { abi::wk_local_set_new(null(), &mut set) }).map(|()| Self(set))
    }

    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) -> Result<(), Status> {
        check(unsafe { abi::wk_local_set_spawn(self.0, future_to_c(future), null(), null_mut()) })
    }

    /// Runs the tasks until none is left.
    pub async fn join(&self) -> Result<(), Status> {
        unsafe { CFuture::<false>::new(abi::wk_local_set_join(self.0)) }.await.map(drop)
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        unsafe { abi::wk_local_set_free(self.0) }
    }
}

pub struct Channel(Data);

// SAFETY: a channel works on any thread.
unsafe impl Send for Channel {}
unsafe impl Sync for Channel {}

impl Channel {
    pub fn new(capacity: usize) -> Result<Self, Status> {
        let mut channel = null_mut();
        check(unsafe { abi::wk_channel_new(capacity, 0, &mut channel) }).map(|()| Self(channel))
    }

    pub async fn send(&self, number: i64) -> Result<(), Status> {
        let sent =
            unsafe { CFuture::<true>::new(abi::wk_channel_send(self.0, abi::wk_integer(number))) };
        sent.await.map(drop)
    }

    /// Fails once the channel is closed and empty.
    pub async fn recv(&self) -> Result<i64, Status> {
        let received = unsafe { CFuture::<true>::new(abi::wk_channel_recv(self.0)) };
        received.await
    }

    pub fn close(&self) {
        unsafe { abi::wk_channel_close(self.0) }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        unsafe { abi::wk_channel_release(self.0) }
    }
}
