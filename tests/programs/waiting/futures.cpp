// In each round, the main thread starts two equal tasks and awaits them.
#include <future>

#include "busy.h"

int main()
{
    for (int round = 0; round < 20; round++) {
        auto first = std::async(std::launch::async, busy, 20);
        auto second = std::async(std::launch::async, busy, 20);
        first.get();
        second.get();
    }
}
