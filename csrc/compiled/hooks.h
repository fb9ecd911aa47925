#pragma once
#include "../exact/model.h"

/* hwcount takes one off, to be within the call and so on the line of the access. */
#define CALL_SITE ((uintptr_t)__builtin_return_address(0))
#define RANGE(address, size, op) access_slowly(CALL_SITE, (uintptr_t)(address), size, op)
