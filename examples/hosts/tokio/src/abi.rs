//! The part of Wakeful's C ABI that this program uses.

use std::ffi::{c_char, c_void};

pub type Data = *mut c_void;
pub type Status = i32;

pub const OK: Status = 0;
pub const PENDING: i32 = 0;
pub const READY: i32 = 1;
pub const INTEGER: u32 = 2;

#[repr(C)]
#[derive(Default)]
pub struct Value {
    pub kind: u32,
    traits: u32,
    pub integer: i64,
    rest: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Waker {
    pub data: Data,
    pub vtable: *const WakerVtable,
}

#[repr(C)]
pub struct WakerVtable {
    pub size: u32,
    pub clone: unsafe extern "C" fn(Data) -> Waker,
    pub wake: unsafe extern "C" fn(Data),
    pub drop: unsafe extern "C" fn(Data),
}

#[repr(C)]
pub struct Context {
    pub waker: Waker,
    budget: u32,
    reserved: u32,
    waiting_on: *const c_char,
    task: Data,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Future {
    pub state: Data,
    pub vtable: *const FutureVtable,
}

#[repr(C)]
pub struct FutureVtable {
    pub size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub poll: unsafe extern "C" fn(Data, *mut Context, *mut Value) -> i32,
    pub drop: unsafe extern "C" fn(Data),
    pub cancel: Option<unsafe extern "C" fn(Data)>,
}

extern "C" {
    pub fn wk_integer(integer: i64) -> Value;
    pub fn wk_error_status(error: *const Value) -> Status;
    pub fn wk_value_drop(value: *mut Value);

    pub fn wk_waker_clone(waker: Waker) -> Waker;
    pub fn wk_waker_wake(waker: Waker);
    pub fn wk_waker_drop(waker: Waker);

    pub fn wk_context_new(waker: Waker) -> Context;
    pub fn wk_future_poll(future: Future, cx: *mut Context, out: *mut Value) -> i32;
    pub fn wk_future_drop(future: *mut Future);

    pub fn wk_local_set_new(config: *const c_void, out: *mut Data) -> Status;
    pub fn wk_local_set_free(set: Data);
    pub fn wk_local_set_join(set: Data) -> Future;
    pub fn wk_local_set_spawn(
        set: Data,
        future: Future,
        options: *const c_void,
        join: *mut Data,
    ) -> Status;

    pub fn wk_channel_new(capacity: usize, flags: u32, out: *mut Data) -> Status;
    pub fn wk_channel_release(channel: Data);
    pub fn wk_channel_close(channel: Data);
    pub fn wk_channel_send(channel: Data, value: Value) -> Future;
    pub fn wk_channel_recv(channel: Data) -> Future;
}
