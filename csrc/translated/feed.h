/* What the runtime needs from its feed. csrc/translated_exact feeds the exact model, which finds
 * sharing. csrc/translated_counts feeds the counting model. */
#pragma once
#include "../common/maps_file.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)
/* The environment variable that holds the path of the channel, with its "=". */
extern const char feed_variable[];

/* Maps the file for the results, and returns whether it could. */
bool feed_open(int file);
/* It is called after feed_open, and in the child of a fork. */
bool feed_begin_process(void);
/* The address space that the feed holds, and how it gives that back for good. */
uint64_t feed_reserved_bytes(void);
void feed_give_up_memory(void);

/* `parent` is about to start a thread or, if `child` is the same, to fork. */
void feed_before_clone(struct guest *parent, struct guest *child);
/* The calling thread has become this guest. If this fails, feed_has_stopped must be true. */
bool feed_begin_thread(struct guest *guest);
/* The thread is about to exit, or else to go on natively. All its signals are blocked. */
void feed_end_thread(struct guest *guest, bool exits);
/* Returns where it goes on natively, if it returns at all. */
void *feed_leave(struct guest *guest, uint64_t ip);
bool feed_has_stopped(struct guest *guest);

/* The guest is about to be sent to a block. This may change its variant. */
void feed_before_block(struct guest *guest);
/* A block's countdown has ended. Returns false, having counted nothing, if it must be found anew.
 */
bool feed_count_block(struct stop *stop, struct guest *guest);
/* The block that was just counted will be counted again, after a signal's handler. */
void feed_uncount_block(struct guest *guest);
/* An access has no permit. Returns where the thread is to go on. */
void *feed_access(struct stop *stop, struct guest *guest);

/* Returns whether the call was a message for the feed, and so is not to be made. */
bool feed_before_syscall(struct guest *guest, long number, const uint64_t *arguments);
/* It is called for the calls that never wait, and that change mappings or register sequences. */
void feed_after_syscall(struct guest *guest, long number, const uint64_t *arguments, long result);
void feed_after_waiting(struct guest *guest);
/* The process is about to exit or to exec. `escapes` is set if the next program will be native. */
void feed_finish_process(struct guest *guest, bool escapes);
void feed_after_failed_exec(struct guest *guest);

/* The guest is to go on at its `ip`, after a signal. Returns the code for that. */
void *feed_resume(struct guest *guest);
/* Returns whether the signal is the feed's own, if it returns at all. */
bool feed_takes_signal(int signal, siginfo_t *info, ucontext_t *context);

/* Returns the number by which units are to know this mapping of code. */
int32_t feed_note_mapping(const struct mapping *mapping);
#pragma GCC visibility pop
