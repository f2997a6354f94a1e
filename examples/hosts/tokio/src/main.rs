//! A Wakeful LocalSet as a future of Tokio's multi_thread runtime. There is no Wakeful runtime.
//!
//! The set's tasks share an `Rc` on the main thread, and await Tokio's timers and tasks, which wake
//! them through Wakeful's wakers. Tokio's workers await a Wakeful channel, which wakes them through
//! Tokio's.

mod abi;
mod bridge;
mod wakeful;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use wakeful::{Channel, LocalSet};

async fn add_up(numbers: Arc<Channel>) -> i64 {
    let mut sum = 0;
    while let Ok(number) = numbers.recv().await {
        sum += number;
    }
    sum
}

async fn square_on_a_worker(number: i64) -> i64 {
    let home = thread::current().id();
    let work = tokio::spawn(async move { (number * number, thread::current().id()) });
    let (square, worker) = work.await.expect("the work does not panic");
    assert!(worker != home && thread::current().id() == home);
    square
}

async fn run() -> Result<(), abi::Status> {
    let squares = Arc::new(Channel::new(1)?);
    let adders = [(); 2].map(|()| tokio::spawn(add_up(squares.clone())));

    let set = LocalSet::new()?;
    let finished = Rc::new(Cell::new(0));
    for number in 1..=1000 {
        let (squares, finished) = (squares.clone(), finished.clone());
        set.spawn(async move {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let square = square_on_a_worker(number).await;
            squares.send(square).await.expect("the channel is open");
            finished.set(finished.get() + 1);
        })?;
    }
    set.join().await?;
    println!("{} local tasks finished", finished.get());

    squares.close();
    let mut total = 0;
    for adder in adders {
        total += adder.await.expect("an adder does not panic");
    }
    println!("Tokio's workers added their squares up to {total}");
    Ok(())
}

fn main() -> Result<(), abi::Status> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).enable_time().build().expect("Tokio starts").block_on(run())
}
