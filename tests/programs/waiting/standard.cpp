// Two threads wait in the way that the argument names. A comment marks the line of each wait.
#include <barrier>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "busy.h"

struct Account {
    std::mutex guard;
    std::condition_variable changed;
    int deposits = 0;
} account;
std::barrier phase(2);

static void take_round(const std::string &mode, int id, int round)
{
    if (mode == "mutex") {
        busy(1);
        std::lock_guard held(account.guard); // mutex
        busy(3);
    } else if (mode == "barrier") {
        busy(id ? 1 : 5);
        phase.arrive_and_wait(); // barrier
    } else if (id) {
        busy(1);
        std::unique_lock held(account.guard);
        account.changed.wait(held, [&] { return account.deposits > round; }); // condition
    } else {
        busy(5);
        std::lock_guard held(account.guard);
        account.deposits++;
        account.changed.notify_one();
    }
}

int main(int, char **words)
{
    auto work = [&](int id) {
        for (int round = 0; round < ROUNDS; round++)
            take_round(words[1], id, round);
    };
    std::jthread first(work, 0), second(work, 1);
}
