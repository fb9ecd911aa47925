#include <stdlib.h>

#include "ledger.h"

namespace books {
Ledger ledger;

inline void debit(Account *account, long amount) {
    add(&account->debits, amount); /* middle */
}

// The loop and the calls move `target` about, so that it needs a list of locations.
void post(Ledger *target, long count) {
    for (long round = 0; round < count; round++) {
        long amount = random();
        if (amount < 0)
            abort();
        debit(&target->accounts[2], amount); /* outermost */
    }
}
} // namespace books
