/* Wakeful: a single-threaded async runtime. This header gathers the whole public interface. */
#ifndef WAKEFUL_H
#define WAKEFUL_H

#include <wakeful/base.h>
#include <wakeful/blocking.h>
#include <wakeful/bound.h>
#include <wakeful/broadcast.h>
#include <wakeful/channel.h>
#include <wakeful/child.h>
#include <wakeful/combine.h>
#include <wakeful/describe.h>
#include <wakeful/digest.h>
#include <wakeful/embed.h>
#include <wakeful/fs.h>
#include <wakeful/fs_watch.h>
#include <wakeful/future.h>
#include <wakeful/handoff.h>
#include <wakeful/inline.h>
#include <wakeful/inspect.h>
#include <wakeful/interval.h>
#include <wakeful/join_set.h>
#include <wakeful/local.h>
#include <wakeful/local_pool.h>
#include <wakeful/metrics.h>
#include <wakeful/net.h>
#include <wakeful/notify.h>
#include <wakeful/oneshot.h>
#include <wakeful/process.h>
#include <wakeful/readiness.h>
#include <wakeful/runtime.h>
#include <wakeful/semaphore.h>
#include <wakeful/signals.h>
#include <wakeful/socket.h>
#include <wakeful/stream.h>
#include <wakeful/task.h>
#include <wakeful/task_local.h>
#include <wakeful/timer.h>
#include <wakeful/tls.h>
#include <wakeful/udp.h>
#include <wakeful/value.h>
#include <wakeful/waiter.h>
#include <wakeful/waker.h>

#endif
