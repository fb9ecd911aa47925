/* Asking the translator's process. See csrc/translated/channel.h. */
#pragma once
#include <stdbool.h>

#include "../translated/channel.h"

#pragma GCC visibility push(hidden)
bool has_translator(const struct channel *channel);
/* Returns NULL if the translator has gone. */
struct mailbox *claim_mailbox(struct channel *channel);
/* Sends its request, and returns whether the reply has come. If so, the caller must free it. */
bool ask_translator(struct channel *channel, struct mailbox *mailbox);
void free_mailbox(struct channel *channel, struct mailbox *mailbox);
#pragma GCC visibility pop
