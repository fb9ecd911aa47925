/* A JVM loads this agent to list its compiled code, with lines and inlined methods, which a perf
 * map lacks. It writes FOLDER/PID.java, which symbols/code/java_code.py describes and reads. */
#define _GNU_SOURCE
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "jvmti.h"

enum { DESCRIBED_SLOTS = 65521 };

static FILE *listing;
/* It forgets on a collision, which only costs a second description. */
static method_id described[DESCRIBED_SLOTS];

static void release(environment *jvmti, void *memory)
{
    if (memory)
        JVMTI(jvmti, DEALLOCATE, (environment *, void *), memory);
}

/* The JVM may pause a call, so the file is not locked until all are made. */
static void describe(environment *jvmti, method_id method)
{
    method_id *slot = &described[(uintptr_t)method % DESCRIBED_SLOTS];
    if (__atomic_exchange_n(slot, method, __ATOMIC_RELAXED) == method)
        return;
    class_ref class;
    if (JVMTI(jvmti, GET_METHOD_CLASS, (environment *, method_id, class_ref *), method, &class))
        return;
    char *signature = NULL, *name = NULL, *file = NULL;
    struct line_entry *lines = NULL;
    int32_t count = 0;
    JVMTI(jvmti, GET_CLASS_SIGNATURE, (environment *, class_ref, char **, char **), class,
          &signature, NULL);
    JVMTI(jvmti, GET_SOURCE_FILE, (environment *, class_ref, char **), class, &file);
    JVMTI(jvmti, GET_METHOD_NAME, (environment *, method_id, char **, char **, char **), method,
          &name, NULL, NULL);
    JVMTI(jvmti, GET_LINE_TABLE, (environment *, method_id, int32_t *, struct line_entry **),
          method, &count, &lines);

    if (signature && name) {
        flockfile(listing);
        fprintf(listing, "method\t%p\t%s\t%s\t%s\t", method, signature, name, file ?: "");
        for (int32_t index = 0; index < count; index++)
            fprintf(listing, "%" PRId64 ":%d ", lines[index].bytecode, lines[index].line);
        fputc('\n', listing);
        funlockfile(listing);
    }
    release(jvmti, signature);
    release(jvmti, name);
    release(jvmti, file);
    release(jvmti, lines);
}

static void begin_code(const char *kind, const char *start, int32_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    flockfile(listing);
    fprintf(listing, "%s\t%p\t%d\t%lld\t", kind, start, size,
            now.tv_sec * 1000000000LL + now.tv_nsec);
}

static void end_code(void)
{
    fputc('\n', listing);
    fflush(listing); /* the JVM may be killed */
    funlockfile(listing);
}

static void method_compiled(environment *jvmti, method_id method, int32_t size, const char *start,
                            UNUSED int32_t map_length, UNUSED const void *map,
                            const struct compile_record *record)
{
    while (record && record->kind != SCOPES_RECORD)
        record = record->next;
    int32_t count = record ? record->scope_count : 0;
    describe(jvmti, method);
    for (int32_t index = 0; index < count; index++)
        for (int32_t level = 0; level < record->scopes[index].depth; level++)
            describe(jvmti, record->scopes[index].methods[level]);

    begin_code("compiled", start, size);
    fprintf(listing, "%p\t", method);
    for (int32_t index = 0; index < count; index++) {
        const struct scope *scope = &record->scopes[index];
        fprintf(listing, " %td", scope->end - start);
        for (int32_t level = 0; level < scope->depth; level++)
            fprintf(listing, ",%p:%d", scope->methods[level], scope->bytecodes[level]);
    }
    end_code();
}

static void stub_generated(UNUSED environment *jvmti, const char *name, const char *start,
                           int32_t size)
{
    begin_code("stub", start, size);
    fputs(name, listing);
    end_code();
}

/* It never reports a failure, at which the JVM would refuse to start. */
EXPORT int Agent_OnLoad(environment *vm, const char *folder, UNUSED void *reserved)
{
    environment *jvmti;
    int (*get_environment)(environment *, environment **, int) = (*vm)[VM_GET_ENVIRONMENT];
    uint32_t wanted[4] = {CAN_GET_SOURCE_FILE | CAN_GET_LINES | CAN_REPORT_METHODS};
    if (!folder || get_environment(vm, &jvmti, JVMTI_VERSION) ||
        JVMTI(jvmti, ADD_CAPABILITIES, (environment *, uint32_t *), wanted))
        return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.java", folder, getpid());
    if (!(listing = fopen(path, "we")))
        return 0;

    void *callbacks[] = {[METHOD_COMPILED - FIRST_EVENT] = method_compiled,
                         [STUB_GENERATED - FIRST_EVENT] = stub_generated};
    JVMTI(jvmti, SET_CALLBACKS, (environment *, void **, int32_t), callbacks, sizeof callbacks);
    JVMTI(jvmti, SET_EVENT_MODE, (environment *, int, int, void *, ...), 1, METHOD_COMPILED, NULL);
    JVMTI(jvmti, SET_EVENT_MODE, (environment *, int, int, void *, ...), 1, STUB_GENERATED, NULL);
    return 0;
}
