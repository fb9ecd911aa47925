/* Feeds the model lines of "thread ip address size op", where op 0 frees and op 4 ends the thread. */
#include <inttypes.h>
#include <stdio.h>

#include "model.h"

int main(void) {
    static struct thread *threads[256];
    uint64_t number, ip, address, size, op;
    if (!model_start())
        return 1;
    while (scanf("%" SCNu64 "%" SCNu64 "%" SCNu64 "%" SCNu64 "%" SCNu64, &number, &ip, &address, &size, &op) == 5) {
        self = threads[number] = threads[number] ?: thread_begin(0);
        if (op == 4) {
            thread_end(self);
            threads[number] = NULL;
        } else if (!op) {
            model_forget(address, size);
        } else if (size <= 32 && !(size & (size - 1))) {
            access_quickly(ip, address, size, op);
        } else {
            access_slowly(ip, address, size, op);
        }
    }
    return 0;
}
