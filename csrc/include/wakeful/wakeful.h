/* Wakeful: a single-threaded async runtime. This header gathers the whole public interface. */
#ifndef WAKEFUL_H
#define WAKEFUL_H

#include <wakeful/base.h>
#include <wakeful/embed.h>
#include <wakeful/future.h>
#include <wakeful/local.h>
#include <wakeful/metrics.h>
#include <wakeful/net.h>
#include <wakeful/readiness.h>
#include <wakeful/runtime.h>
#include <wakeful/signals.h>
#include <wakeful/stream.h>
#include <wakeful/task.h>
#include <wakeful/timer.h>
#include <wakeful/value.h>
#include <wakeful/waker.h>

#endif
