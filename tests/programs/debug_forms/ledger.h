// Two units share these types, so that type units and packages have something to merge.
namespace books {
struct Account {
    long credits, debits;
};
struct Ledger { /* declared */
    int year;
    Account accounts[4];
};
extern Ledger ledger;

inline void add(volatile long *sum, long amount) {
    *sum = *sum + amount; /* innermost */
}
void post(Ledger *target, long count);
} // namespace books
