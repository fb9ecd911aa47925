/* Code that comes, changes and goes. FIRST and SECOND name builds of plugin.c. */
#include "generated.h"

#include <dlfcn.h>

static void libraries_at_one_address(void)
{
    void *previous = NULL;
    int reused = 0;
    for (int turn = 0; turn < 6; turn++) {
        void *library = dlopen(getenv(turn % 2 ? "SECOND" : "FIRST"), RTLD_NOW);
        CHECK(library);
        void *answer = dlsym(library, "answer");
        CHECK(call(answer) == 1 + turn % 2);
        reused += answer == previous;
        previous = answer;
        dlclose(library);
    }
    CHECK(reused);
}

/* The first page jumps straight to the second, and only the second changes. */
static void writable_or_executable(void)
{
    unsigned char *code = map_pages(2, PROT_READ | PROT_WRITE);
    code[0] = 0xe9;
    memcpy(code + 1, &(int){PAGE - 5}, 4);
    CHECK(!mprotect(code, PAGE, PROT_READ | PROT_EXEC));
    for (int turn = 0; turn < 10; turn++) {
        CHECK(!mprotect(code + PAGE, PAGE, PROT_READ | PROT_WRITE));
        write_function(code + PAGE, turn);
        CHECK(!mprotect(code + PAGE, PAGE, PROT_READ | PROT_EXEC));
        CHECK(call(code) == turn && call(code + PAGE) == turn);
    }
}

static void patched_in_place(void) { run_new_code(20); }

static void mapped_twice(void)
{
    int file = memfd_create("code", 0);
    CHECK(!ftruncate(file, PAGE));
    unsigned char *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    unsigned char *executable = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    for (int turn = 0; turn < 10; turn++) {
        write_function(writable, turn);
        CHECK(call(executable) == turn);
    }
}

static unsigned char *sealed_function(int result)
{
    unsigned char *code = map_pages(1, PROT_READ | PROT_WRITE);
    write_function(code, result);
    CHECK(!mprotect(code, PAGE, PROT_READ | PROT_EXEC) && call(code) == result);
    return code;
}

static void moved_over_other_code(void)
{
    unsigned char *first = sealed_function(1), *second = sealed_function(2);
    CHECK(mremap(second, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, first) == first);
    CHECK(call(first) == 2);
}

static void across_two_mappings(void)
{
    unsigned char *code = map_pages(2, RWX);
    write_function(code + PAGE - 2, 0x01020304);
    CHECK(!mprotect(code, PAGE, PROT_READ | PROT_EXEC) && call(code + PAGE - 2) == 0x01020304);
    code[PAGE + 2] = 5;
    CHECK(call(code + PAGE - 2) == 0x05020304);
}

static void *run(void *code) { return (void *)(long)call(code); }

static void a_running_loop_is_patched(void)
{
    unsigned char *code = map_pages(1, RWX);
    write_function(code + 2, 6);
    memcpy(code, "\xeb\xfe", 2); /* a jump to itself */
    pthread_t thread = start_thread(run, code);
    usleep(10000);
    *(volatile unsigned char *)(code + 1) = 0;
    CHECK(join(thread) == (void *)6);
}

static void call_unmapped_code(void)
{
    unsigned char *code = sealed_function(1);
    munmap(code, PAGE);
    call(code);
}

static void code_that_is_gone(void) { CHECK(ending_in_child(call_unmapped_code) == -SIGSEGV); }

static void unmapping_vast_ranges(void)
{
    size_t size = (size_t)1 << 45;
    void *reserved =
        mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(reserved != MAP_FAILED && !munmap(reserved, size));
    CHECK(munmap(NULL, SIZE_MAX) == -1 && errno == EINVAL);
}

RUN_CASES(CASE(libraries_at_one_address), CASE(writable_or_executable), CASE(patched_in_place),
          CASE(mapped_twice), CASE(moved_over_other_code), CASE(across_two_mappings),
          CASE(a_running_loop_is_patched), CASE(code_that_is_gone), CASE(unmapping_vast_ranges))
