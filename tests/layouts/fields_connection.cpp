// A sender's and a receiver's members alternate in one class on the heap. Always two threads.
#include "layouts.h"

#include <memory>
#include <thread>

struct alignas(64) Connection {
    uint64_t send_key = 1;
    uint64_t receive_key = 2;
    long sent = 0;
    long received = 0;

    __attribute__((noipa)) void send()
    {
        send_key = scramble(send_key, 1);
        sent += send_key % 256;
    }

    __attribute__((noipa)) void receive()
    {
        receive_key = scramble(receive_key, 1);
        received += receive_key % 256;
    }
};

int main(int argc, char **argv)
{
    const long steps = job_from(argc, argv, 46000000).steps;
    Connection *connection = new Connection;
    std::thread sender([=] {
        for (long i = 0; i < steps; i++)
            connection->send();
    });
    std::thread receiver([=] {
        for (long i = 0; i < steps; i++)
            connection->receive();
    });
    sender.join();
    receiver.join();
    printf("%ld\n", connection->sent - connection->received);
    delete connection;
}
