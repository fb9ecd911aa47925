// Two threads share data in one of several ways. The first argument picks the way, and the second
// is the number of rounds.
#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#define NOINLINE __attribute__((noinline))

static long rounds;

template <class Work> void in_two_threads(Work work) {
    static std::atomic<int> ready;
    auto repeat = [&work](int thread) {
        for (ready++; ready < 2;) {
        }
        for (long round = rounds; round; round--)
            work(thread);
    };
    std::thread one(repeat, 0), other(repeat, 1);
    one.join();
    other.join();
}

class Gauge {
    std::atomic<int> level_{0};

  public:
    void raise() { level_.fetch_add(1, std::memory_order_relaxed); }
};

struct Lane {
    Gauge cars;
    Gauge trucks;
};

template <class Part> class Striped {
    std::vector<Part> parts_;

  public:
    explicit Striped(int count) : parts_(count) {}
    Part &of(int thread) { return parts_[thread]; }
};

struct Road {
    long length = 0;
    Striped<Lane> lanes{2};
};

NOINLINE void pass(Road &road, int thread) {
    road.lanes.of(thread).trucks.raise();
}

static void wrappers() {
    auto road = std::make_unique<Road>();
    in_two_threads([&](int thread) { pass(*road, thread); });
}

struct Settings {
    long limit = 3;
};

struct Server {
    long port = 80;
    std::shared_ptr<Settings> settings = std::make_shared<Settings>();
};

NOINLINE long serve(const Server &server) {
    std::shared_ptr<Settings> mine = server.settings;
    asm volatile("" ::: "memory");
    return mine != nullptr;
}

static void counted() {
    Server server;
    in_two_threads([&](int) { serve(server); });
}

struct Census {
    std::vector<long> births{0, 0};
    std::vector<short> deaths{0, 0};

    NOINLINE void note(int thread) {
        births[thread]++;
        deaths[thread]++;
    }
};

static void members() {
    Census census;
    in_two_threads([&](int thread) { census.note(thread); });
}

struct Dial {
    int turns = 0;
    int clicks = 0;
};

NOINLINE void turn(Dial &dial) {
    dial.clicks++;
    asm volatile("" ::: "memory");
}

static void reference() {
    std::vector<Dial> dials(2);
    in_two_threads([&](int thread) { turn(dials[thread]); });
}

static void captured() {
    std::vector<long> sums(2);
    in_two_threads([&sums](int thread) {
        sums[thread] += thread + 1;
        asm volatile("" ::: "memory");
    });
}

static void owned_array() {
    auto ticks = std::make_unique<std::atomic<int>[]>(2);
    in_two_threads([&](int thread) { ticks[thread]++; });
}

struct Limits {
    std::atomic<long> most{3};
};

NOINLINE void hold(std::shared_ptr<Limits>) {
    asm volatile("" ::: "memory");
}

static void payload() {
    std::vector<std::shared_ptr<Limits>> tried{std::make_shared<Limits>()};
    while (reinterpret_cast<unsigned long>(tried.back().get()) % 64 == 0)
        tried.push_back(std::make_shared<Limits>());
    const std::shared_ptr<Limits> limits = tried.back();
    in_two_threads([&limits](int thread) {
        if (thread)
            limits->most++;
        else
            hold(limits);
    });
}

struct Bucket {
    std::mutex lock;
    int entries = 0;
};

static void locked() {
    Bucket *buckets = new (std::align_val_t(64)) Bucket[2];
    in_two_threads([buckets](int thread) {
        std::lock_guard<std::mutex> guard(buckets[thread].lock);
        buckets[thread].entries++;
    });
}

int main(int, char **argv) {
    std::string way = argv[1];
    rounds = std::atol(argv[2]);
    if (way == "wrappers")
        wrappers();
    if (way == "counted")
        counted();
    if (way == "members")
        members();
    if (way == "reference")
        reference();
    if (way == "captured")
        captured();
    if (way == "owned_array")
        owned_array();
    if (way == "payload")
        payload();
    if (way == "locked")
        locked();
}
