/* The compiled feed: what a program that was built with `hwcount cc` calls. */
#pragma once
#include "../callbacks/callbacks.h"

/* hwcount subtracts 1 from it, to be within the call and so on the source line of the access. */
#define CALL_SITE ((uintptr_t)__builtin_return_address(0))
#define COUNT_RANGE(address, size, op) access_slowly(CALL_SITE, (uintptr_t)(address), size, op)
