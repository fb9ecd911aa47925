/* The few parts of the JVM Tool Interface that the agent uses, so that building needs no JDK.
 * The numbers are those of the JVMTI specification. */
#pragma once
#include <stdint.h>

typedef void *method_id, *class_ref;
/* An environment points at a table of functions, each of which takes that environment first. */
typedef void *const *environment;

enum { JVMTI_VERSION = 0x30010000, VM_GET_ENVIRONMENT = 6 };

/* The specification counts the functions from 1. */
enum jvmti_function {
    SET_EVENT_MODE = 2,
    DEALLOCATE = 47,
    GET_CLASS_SIGNATURE = 48,
    GET_SOURCE_FILE = 50,
    GET_METHOD_NAME = 64,
    GET_METHOD_CLASS = 65,
    GET_LINE_TABLE = 70,
    SET_CALLBACKS = 122,
    ADD_CAPABILITIES = 142,
};
#define JVMTI(jvmti, function, parameters, ...)                                                    \
    ((int(*) parameters)(*jvmti)[function - 1])(jvmti, __VA_ARGS__)

enum { FIRST_EVENT = 50, METHOD_COMPILED = 68, STUB_GENERATED = 70 };
enum { CAN_GET_SOURCE_FILE = 1 << 11, CAN_GET_LINES = 1 << 12, CAN_REPORT_METHODS = 1 << 27 };

struct line_entry {
    int64_t bytecode;
    int32_t line;
};

/* The methods that are inlined in the code which ends at `end`, the innermost first. */
struct scope {
    const char *end;
    int32_t depth;
    method_id *methods;
    int32_t *bytecodes;
};

enum { SCOPES_RECORD = 2 };
struct compile_record {
    int32_t kind, major_version, minor_version;
    const struct compile_record *next;
    int32_t scope_count; /* these two only in a SCOPES_RECORD */
    const struct scope *scopes;
};
