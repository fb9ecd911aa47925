#include <stdlib.h>

#include "ledger.h"

books::Account spare;

// These give the first unit lists of its own, so that the second's do not start at 0.
long churn(books::Account *account, long count) {
    for (long round = 0; round < count; round++) {
        if (random() < 0)
            abort();
        books::add(&account->credits, random());
    }
    return account->credits;
}

int main(int count, char **) {
    books::post(&books::ledger, count);
    return churn(&spare, count) < 0;
}
