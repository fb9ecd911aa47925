/* The memory of each translated thread. It is never unmapped, but passes to a later thread. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/param.h>

#include "../common/own_memory.h"
#include "feed.h"

/* It has room for the frames of several signals, which are put off in turn. */
enum { STACK_BYTES = 256 << 10 };
enum { MAX_TALLY_BYTES = 64 << 20, PART_OF_ADDRESS_SPACE = 512 };

_Static_assert(sizeof(struct guest) <= PERMITS_AT, "the permits follow the guest");
_Static_assert(PERMITS_AT + sizeof(struct permits) <= TALLIES_AT, "the tallies follow the permits");

struct guest *guests;
uint32_t tally_end;

void size_guests(uint64_t address_space)
{
    uint64_t bytes = MIN(address_space / PART_OF_ADDRESS_SPACE, MAX_TALLY_BYTES);
    tally_end = TALLIES_AT + (bytes & -MIN_PAGE_BYTES);
}

static struct guest *reuse_guest(void)
{
    for (struct guest *guest = LOAD_ACQUIRE(guests); guest; guest = guest->next) {
        int unused = NO_THREAD;
        if (LOAD(guest->tid) == unused && COMPARE_AND_SWAP(guest->tid, unused, NOT_TRANSLATED))
            return guest;
    }
    return NULL;
}

static struct guest *add_guest(void)
{
    char *memory = map_own_memory(STACK_BYTES + tally_end, -1);
    if (!memory)
        return NULL;
    /* Only a few scattered pages of it are used. */
    madvise(memory, STACK_BYTES + tally_end, MADV_NOHUGEPAGE);
    struct guest *guest = (struct guest *)(memory + STACK_BYTES);
    guest->tid = NOT_TRANSLATED;
    guest->next = LOAD(guests);
    while (!COMPARE_AND_SWAP(guests, guest->next, guest))
        ;
    return guest;
}

void clear_tallies(struct guest *guest)
{
    madvise(permits_of(guest), tally_end - PERMITS_AT, MADV_DONTNEED);
}

struct guest *claim_guest(void)
{
    struct guest *guest = reuse_guest() ?: add_guest();
    if (!guest)
        return NULL;
    memset(guest, 0, offsetof(struct guest, tid));
    guest->self = guest;
    guest->state.enter_runtime = (uintptr_t)enter_runtime;
    return guest;
}

void set_variant(struct guest *guest, unsigned variant)
{
    guest->variant = variant;
    guest->state.branch_table = (uintptr_t)branch_table_for(variant);
    if (!guest->state.branch_table)
        depart(DEPARTED_NO_MEMORY);
}

bool become_guest(struct guest *guest)
{
    RAW_SYSCALL(SYS_arch_prctl, ARCH_SET_GS, guest);
    RAW_SYSCALL(SYS_arch_prctl, ARCH_GET_FS, &guest->state.fs_base);
    if (!feed_begin_thread(guest))
        return false;
    STORE(guest->tid, RAW_SYSCALL(SYS_gettid));
    return true;
}

void forget_other_guests(struct guest *guest)
{
    for (struct guest *each = guests; each; each = each->next) {
        clear_tallies(each); /* they lead to the parent's records */
        each->tid = each == guest ? NOT_TRANSLATED : NO_THREAD;
        if (each != guest)
            memset(each->feed, 0, sizeof each->feed);
    }
}

struct guest *guest_of(int tid)
{
    struct guest *guest = LOAD_ACQUIRE(guests);
    while (guest && LOAD(guest->tid) != tid)
        guest = guest->next;
    return guest;
}

/* %gs cannot tell: a thread that was made natively has its parent's, or none. */
struct guest *calling_guest(void) { return guest_of(RAW_SYSCALL(SYS_gettid)); }
