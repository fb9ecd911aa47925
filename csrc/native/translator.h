/* The translator's side of csrc/translated/channel.h. */
#pragma once
#include "../translated/channel.h"

/* Has the kernel mark the channel when the calling thread ends. */
int hwc_channel_serve(struct channel *channel);
/* Returns the number of a mailbox that holds a request, or -1 if none came for a while. */
int hwc_channel_wait(struct channel *channel);
void hwc_channel_answer(struct channel *channel, int number);
