//! Usage: bench_tokio spawn|spawn_local WORKLOAD COUNT WIDTH
//!
//! The workloads on Tokio's current_thread runtime: see harness/workloads.py.

use std::future::Future;
use std::os::unix::io::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, Notify};
use tokio::task::{yield_now, JoinHandle, LocalSet};
use tokio::time::{sleep, timeout};
use tokio_util::task::LocalPoolHandle;

const TASKS: u64 = 100;
const READ_SIZE: usize = 65536;
const PAGE_SIZE: usize = 4096;

fn cpu_nanoseconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) }, 0);
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}

fn resident_bytes() -> f64 {
    let fields = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: f64 = fields.split(' ').nth(1).unwrap().parse().unwrap();
    pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as f64
}

/// CPU time per operation of `work`, which gives the number that it did.
async fn cost(count: u64, work: impl Future<Output = u64>) -> f64 {
    let start = cpu_nanoseconds();
    assert_eq!(work.await, count);
    (cpu_nanoseconds() - start) / count as f64
}

async fn join_all(tasks: impl Iterator<Item = JoinHandle<u64>>) -> u64 {
    let mut done = 0;
    for task in tasks.collect::<Vec<_>>() {
        done += task.await.unwrap();
    }
    done
}

async fn repeat<F: Future>(times: u64, step: impl Fn() -> F) -> u64 {
    for _ in 0..times {
        step().await;
    }
    times
}

async fn remote(count: u64) -> u64 {
    static RAN: AtomicU64 = AtomicU64::new(0);
    static ALL_RAN: Notify = Notify::const_new();
    let handle = Handle::current();
    let sender = std::thread::spawn(move || {
        for _ in 0..count {
            handle.spawn(async move {
                if RAN.fetch_add(1, Relaxed) + 1 == count {
                    ALL_RAN.notify_one();
                }
            });
        }
    });
    ALL_RAN.notified().await;
    sender.join().unwrap();
    RAN.load(Relaxed)
}

async fn pool(count: u64, threads: u64) -> f64 {
    let pool = LocalPoolHandle::new(threads as usize);
    let start = Instant::now();
    let tasks = (0..TASKS).map(|_| pool.spawn_pinned(move || repeat(count / TASKS, yield_now)));
    assert_eq!(join_all(tasks).await, count);
    start.elapsed().as_nanos() as f64 / count as f64
}

/// With read-ahead off, each read goes to the disk.
async fn read_pages(index: u64, pages: u64) -> u64 {
    let directory = std::env::var("BENCH_DIRECTORY").unwrap();
    let mut file = File::open(format!("{directory}/{index}")).await.unwrap();
    assert_eq!(unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_RANDOM) }, 0);
    let mut page = vec![0; PAGE_SIZE];
    for _ in 0..pages {
        file.read_exact(&mut page).await.unwrap();
        assert_eq!(page[PAGE_SIZE - 1], b'\n');
    }
    pages
}

/// The workloads that can start their tasks in either way.
struct Workloads<const LOCAL: bool>;

impl<const LOCAL: bool> Workloads<LOCAL> {
    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        if LOCAL {
            tokio::task::spawn_local(task)
        } else {
            tokio::spawn(task)
        }
    }

    async fn batches<F>(count: u64, width: u64, make: impl Fn(u64) -> F) -> f64
    where
        F: Future<Output = u64> + Send + 'static,
    {
        cost(count, async {
            let mut done = 0;
            while done < count {
                done += join_all((0..width).map(|index| Self::spawn(make(index)))).await;
            }
            done
        })
        .await
    }

    async fn put_to_sleep(tasks: u64) {
        static ASLEEP: AtomicU64 = AtomicU64::new(0);
        for _ in 0..tasks {
            Self::spawn(async {
                ASLEEP.fetch_add(1, Relaxed);
                sleep(Duration::from_secs(3600)).await;
            });
        }
        while ASLEEP.load(Relaxed) < tasks {
            yield_now().await;
        }
    }

    async fn pingpong(count: u64) -> u64 {
        let (ping, mut pinged) = mpsc::channel(1);
        let (pong, mut ponged) = mpsc::channel(1);
        Self::spawn(async move {
            while let Some(ball) = pinged.recv().await {
                pong.send(ball).await.unwrap();
            }
        });
        let server = Self::spawn(async move {
            for ball in 0..count {
                ping.send(ball).await.unwrap();
                assert_eq!(ponged.recv().await, Some(ball));
            }
            count
        });
        server.await.unwrap()
    }

    async fn echo() -> f64 {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(4096).unwrap();
        println!("{}", listener.local_addr().unwrap().port());
        loop {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            Self::spawn(async move {
                let mut buffer = vec![0; READ_SIZE];
                while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                    if stream.write_all(&buffer[..count]).await.is_err() {
                        break;
                    }
                }
            });
        }
    }

    async fn run(workload: &str, count: u64, width: u64) -> f64 {
        match workload {
            "spawn" => Self::batches(count, width, |_| async { 1 }).await,
            "spawn_yield" => Self::batches(count, width, |_| repeat(1, yield_now)).await,
            "yield" => Self::batches(count, width, |_| repeat(count / width, yield_now)).await,
            "pingpong" => cost(count, Self::pingpong(count)).await,
            "timeout" => {
                Self::put_to_sleep(width).await;
                let step =
                    || async { timeout(Duration::from_secs(10), yield_now()).await.unwrap() };
                Self::batches(count, TASKS, |_| repeat(count / TASKS, step)).await
            }
            "timers" => {
                let nap = |index: u64| async move {
                    sleep(Duration::from_millis(1 + index % 50)).await;
                    1
                };
                Self::batches(count, width, nap).await
            }
            "memory" => {
                let before = resident_bytes();
                Self::put_to_sleep(count).await;
                (resident_bytes() - before) / count as f64
            }
            "read_pages" => {
                Self::batches(count, width, |index| read_pages(index, count / width)).await
            }
            "remote" => cost(count, remote(count)).await,
            "pool" => pool(count, width).await,
            "startup" => Self::spawn(yield_now()).await.map(|()| 0.0).unwrap(),
            "echo" => Self::echo().await,
            "greedy_echo" => {
                let (sender, mut receiver) = mpsc::channel(1);
                Self::spawn(async move {
                    while sender.try_send(()).is_ok() {
                        receiver.recv().await;
                    }
                });
                Self::echo().await
            }
            _ => panic!("no such workload: {workload}"),
        }
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, mode, workload, count, width] = &arguments[..] else {
        panic!("usage: bench_tokio spawn|spawn_local WORKLOAD COUNT WIDTH");
    };
    let (count, width) = (count.parse().unwrap(), width.parse().unwrap());
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    if workload != "startup" {
        // An idle socket, as on Wakeful's side.
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        runtime.spawn(async move { listener.accept().await });
    }
    let cost = if mode == "spawn_local" {
        LocalSet::new().block_on(&runtime, Workloads::<true>::run(workload, count, width))
    } else {
        runtime.block_on(Workloads::<false>::run(workload, count, width))
    };
    println!("{cost}");
}
