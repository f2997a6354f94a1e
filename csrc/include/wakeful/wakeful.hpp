// Wakeful for C++20: owning handles and values, and coroutines as futures. This header gathers it.
//
// It is only inline code over the C interface, which stays the way to do everything else. Nothing
// here is part of the ABI. A function that fails throws wk::error.
#ifndef WAKEFUL_HPP
#define WAKEFUL_HPP

#include <wakeful/combine.hpp>
#include <wakeful/coroutine.hpp>
#include <wakeful/future.hpp>
#include <wakeful/owned.hpp>
#include <wakeful/runtime.hpp>
#include <wakeful/value.hpp>
#include <wakeful/wakeful.h>

#endif
