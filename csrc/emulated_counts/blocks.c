/* Asking the translator's process what the instructions of a block do.
 *
 * qemu-user translates one block at a time, and never during a fork, so nothing here has a lock. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../common/mailbox.h"
#include "emulated_counts.h"

/* QEMU translates the same code again when a second thread starts, or its page is written to. */
enum { BUCKET_BITS = 16 };
static struct block *buckets[1 << BUCKET_BITS];
static uint32_t instructions_decoded;

static uint8_t *code_of(struct block *block)
{
    return (uint8_t *)(block->instructions + block->count);
}

static bool is_same(struct block *one, struct block *other)
{
    return one->ip == other->ip && one->count == other->count && one->size == other->size &&
           one->instructions->mapping == other->instructions->mapping &&
           !memcmp(code_of(one), code_of(other), one->size);
}

/* Returns a block with all that QEMU knows, or NULL if there is no memory. */
static struct block *read_block(void *qemu_block, int32_t mapping)
{
    size_t count = qemu_plugin_tb_n_insns(qemu_block);
    const void *last = qemu_plugin_tb_get_insn(qemu_block, count - 1);
    uint64_t ip = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(qemu_block, 0));
    size_t size = qemu_plugin_insn_vaddr(last) + qemu_plugin_insn_size(last) - ip;
    struct block *block = calloc(1, sizeof *block + count * sizeof *block->instructions + size);
    if (!block)
        return NULL;
    *block = (struct block){.ip = ip, .count = count, .size = size};
    for (size_t index = 0; index < count; index++) {
        const void *instruction = qemu_plugin_tb_get_insn(qemu_block, index);
        block->instructions[index].ip = qemu_plugin_insn_vaddr(instruction);
        block->instructions[index].mapping = mapping;
        copy_code(instruction, code_of(block) + (block->instructions[index].ip - ip));
    }
    return block;
}

static void write_request(struct decoding *decoding, struct block *block, size_t first)
{
    uint8_t *code = decoding->code;
    decoding->count = MIN(block->count - first, MAX_DECODED);
    for (size_t index = 0; index < decoding->count; index++) {
        const struct instruction *each = &block->instructions[first + index];
        uint64_t end = first + index + 1 < block->count ? each[1].ip : block->ip + block->size;
        size_t size = decoding->sizes[index] = MIN(end - each->ip, MAX_DECODED_BYTES);
        memcpy(code, code_of(block) + (each->ip - block->ip), size);
        code += size;
    }
}

static bool decode(struct block *block)
{
    struct mailbox *mailbox = claim_mailbox(channel);
    if (!mailbox)
        return false;
    for (size_t first = 0; first < block->count; first += MAX_DECODED) {
        write_request(&mailbox->decoding, block, first);
        if (!ask_translator(channel, mailbox))
            return false;
        for (size_t index = first; index < MIN(block->count, first + MAX_DECODED); index++)
            block->instructions[index].decoded = mailbox->decoding.answers[index - first];
    }
    free_mailbox(channel, mailbox);
    return true;
}

static void sum_up(struct block *block)
{
    for (size_t index = 0; index < block->count; index++) {
        struct instruction *each = &block->instructions[index];
        each->number = instructions_decoded++;
        for (size_t kind = 0; kind < MIX_KINDS; kind++)
            block->totals[kind] += each->decoded.mix.counts[kind];
    }
    const struct instruction *last = &block->instructions[block->count - 1];
    if (last->decoded.mix.counts[COUNT_CONDITIONAL_BRANCHES])
        block->telling_ip = block->ip + block->size;
    else if (last->decoded.traits & DECODED_STRING)
        block->telling_ip = last->ip;
}

struct block *describe_block(void *qemu_block, int32_t mapping)
{
    struct block *block = read_block(qemu_block, mapping);
    if (!block) {
        STORE(ledger->memory_refused, 1);
        return NULL;
    }
    struct block **bucket = &buckets[block->ip * HASH_MULTIPLIER >> (64 - BUCKET_BITS)];
    for (struct block *known = *bucket; known; known = known->next_in_bucket) {
        if (is_same(known, block)) {
            free(block);
            return known;
        }
    }
    if (!decode(block)) {
        depart(DEPARTED_NO_TRANSLATOR);
        free(block);
        return NULL;
    }
    sum_up(block);
    block->next_in_bucket = *bucket;
    return *bucket = block;
}
