/* The forms that have been learnt, in a trie of their bytes. No instruction's encoding begins with
 * another's, so the trie also tells where an instruction ends. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "generator.h"

/* A large program needs some hundred thousand nodes. One request can add only a few thousand. */
enum {
    EDGE_BITS = 22,
    EDGES = 1 << EDGE_BITS,
    MAX_NODES = EDGES / 2,
    MANY_NODES = MAX_NODES * 3 / 4
};
enum { ANY_BYTES = 256 }; /* the label of the edge that passes over a distance */

struct node {
    struct form *form;
    unsigned distance_size; /* of a distance that comes next */
};

struct edge {
    uint32_t key, child; /* the child is 0 while the edge is unused, since that is the root */
};

static struct node *nodes;
static struct edge *edges;
static uint32_t node_count;

static struct edge *edge_from(uint32_t parent, unsigned label)
{
    uint32_t key = parent << 9 | label;
    for (size_t index = key * HASH_MULTIPLIER >> (64 - EDGE_BITS);; index++) {
        struct edge *edge = &edges[index % EDGES];
        if (!edge->child)
            edge->key = key;
        if (edge->key == key)
            return edge;
    }
}

enum lookup find_form(const uint8_t *code, size_t size, const struct form **form)
{
    if (!nodes)
        return size ? FORM_UNKNOWN : FORM_CUT_SHORT;
    uint32_t node = 0;
    for (size_t at = 0; !nodes[node].form;) {
        unsigned distance_size = nodes[node].distance_size, step = distance_size ?: 1;
        if (at + step > size)
            return FORM_CUT_SHORT;
        node = edge_from(node, distance_size ? ANY_BYTES : code[at])->child;
        if (!node)
            return FORM_UNKNOWN;
        at += step;
    }
    *form = nodes[node].form;
    return FORM_FOUND;
}

static bool make_trie(void)
{
    edges = edges ?: calloc(EDGES, sizeof *edges);
    nodes = edges ? calloc(MAX_NODES, sizeof *nodes) : NULL;
    node_count = 1;
    return nodes;
}

int hwc_learn_form(const uint8_t *code, const struct form *form)
{
    size_t bytes = sizeof *form + form->access_count * sizeof *form->accesses;
    struct form *copy = nodes || make_trie() ? malloc(bytes) : NULL;
    if (!copy)
        return -ENOMEM;
    uint32_t node = 0;
    for (size_t at = 0; at < form->size;) {
        if (form->distance_size && at == form->distance_at)
            nodes[node].distance_size = form->distance_size;
        unsigned distance_size = nodes[node].distance_size;
        struct edge *edge = edge_from(node, distance_size ? ANY_BYTES : code[at]);
        if (!edge->child)
            edge->child = node_count++;
        node = edge->child;
        at += distance_size ?: 1;
    }
    nodes[node].form = memcpy(copy, form, bytes);
    return 0;
}

void forget_forms_if_many(void)
{
    if (node_count < MANY_NODES)
        return;
    while (node_count)
        free(nodes[--node_count].form);
    free(nodes);
    free(edges);
    nodes = NULL;
    edges = NULL;
}
